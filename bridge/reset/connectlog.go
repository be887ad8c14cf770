package reset

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// The write-ahead log of Confluent's HDFS sink is laid out like a SequenceFile: a header with a sync
// marker, and then records of two texts. Between the keys BEGIN and END, each record is a file of one commit.
const (
	logMagic      = "WAL\x00"
	logMarkerSize = 16
	logSyncEscape = -1 // in place of a record's length, before the marker
	maxLogRecord  = 1 << 20
)

var errLogDamaged = errors.New("it is damaged, or no write-ahead log of Connect's HDFS sink")

// loggedFile is one file of a commit: where Connect wrote it, and where it is to be moved. Both are URLs.
type loggedFile struct{ temporary, final string }

// lastCommit returns the files of the last commit that is whole in a log. Connect ignores one that has no END.
func lastCommit(log io.Reader) (last []loggedFile, err error) {
	r := bufio.NewReader(log)
	header := make([]byte, len(logMagic)+logMarkerSize)
	if _, err = io.ReadFull(r, header); err == nil && string(header[:len(logMagic)]) != logMagic {
		err = errLogDamaged
	}
	var open []loggedFile
	for err == nil {
		var file loggedFile
		switch file, err = readLogRecord(r, string(header[len(logMagic):])); {
		case err != nil:
		case file.temporary == "BEGIN":
			open = nil
		case file.temporary != "END":
			open = append(open, file)
		case len(open) > 0:
			last, open = open, nil
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) { // a writer that died leaves part of a record
		return last, nil
	}
	return nil, err
}

func readLogRecord(r io.Reader, marker string) (file loggedFile, err error) {
	var length, keyLength int32
	for {
		if err := binary.Read(r, binary.BigEndian, &length); err != nil {
			return file, err
		} else if length != logSyncEscape {
			break
		}
		var found [logMarkerSize]byte
		if _, err := io.ReadFull(r, found[:]); err != nil {
			return file, err
		} else if string(found[:]) != marker {
			return file, errLogDamaged
		}
	}
	if err := binary.Read(r, binary.BigEndian, &keyLength); err != nil {
		return file, err
	} else if keyLength < 1 || keyLength >= length || length > maxLogRecord {
		return file, errLogDamaged
	}
	record := make([]byte, length)
	if _, err := io.ReadFull(r, record); err != nil {
		return file, err
	}
	temporary, isKey := hadoopText(record[:keyLength])
	final, isValue := hadoopText(record[keyLength:])
	if !isKey || !isValue {
		return file, errLogDamaged
	}
	return loggedFile{temporary, final}, nil
}

// hadoopText takes the length from the front of a Text. Up to 127 it is one byte, and else that byte says how many follow.
func hadoopText(b []byte) (text string, ok bool) {
	length, start := int(int8(b[0])), 1
	if length < 0 {
		if start += -112 - length; start < 2 || start > min(len(b), 5) {
			return "", false
		}
		length = 0
		for _, digit := range b[1:start] {
			length = length<<8 | int(digit)
		}
	}
	return string(b[start:]), length == len(b)-start
}
