// Package connecttest makes what Confluent's HDFS sink for Kafka Connect leaves behind, for tests.
package connecttest

import (
	"encoding/binary"
	"fmt"
)

const marker = "0123456789abcdef"

// FileName is the name of a committed file.
func FileName(topic string, partition int32, first, last int64, extension string) string {
	return fmt.Sprintf("%s+%d+%010d+%010d%s", topic, partition, first, last, extension)
}

// Log is the content of a write-ahead log.
type Log []byte

// NewLog returns one without records.
func NewLog() Log { return Log("WAL\x00" + marker) }

// Sync adds the marker, as the connector does every 2,000 bytes and when it opens the log again.
func (l Log) Sync() Log { return append(l, "\xff\xff\xff\xff"+marker...) }

// Begin starts a commit.
func (l Log) Begin() Log { return l.Move("BEGIN", "") }

// End finishes a commit, whose files are then moved.
func (l Log) End() Log { return l.Move("END", "") }

// Move adds a file to a commit, by its two URLs.
func (l Log) Move(temporary, final string) Log {
	key, value := text(temporary), text(final)
	l = binary.BigEndian.AppendUint32(l, uint32(len(key)+len(value)))
	l = binary.BigEndian.AppendUint32(l, uint32(len(key)))
	return append(append(l, key...), value...)
}

// text is Hadoop's Text, for up to 65,535 bytes.
func text(s string) []byte {
	switch n := len(s); {
	case n < 128:
		return append([]byte{byte(n)}, s...)
	case n < 256:
		return append([]byte{0x8f, byte(n)}, s...)
	default:
		return append([]byte{0x8e, byte(n >> 8), byte(n)}, s...)
	}
}
