package columns

import (
	"encoding/binary"
	"strings"
	"time"

	"sluice/internal/schema"
)

// julianDayOf1970 is the Julian day number of 1 January 1970.
const julianDayOf1970 = 2_440_588

// storedInt96 is the logical type of a fixed that holds an INT96 as a file has it, since no long holds them all.
const (
	storedInt96 = "int96"
	int96Size   = 12
)

func isTimestamp(t *schema.Type) bool { return strings.Contains(t.Logical, "timestamp") }

func unitOf(t *schema.Type) time.Duration {
	if strings.HasSuffix(t.Logical, "millis") {
		return time.Millisecond
	} else if strings.HasSuffix(t.Logical, "micros") {
		return time.Microsecond
	}
	return time.Nanosecond
}

// appendInt96 turns one of Avro's timestamps into Hive's: the nanoseconds of the
// day in 64 bits, then the Julian day in 32.
func appendInt96(b []byte, sinceEpoch int64, unit time.Duration) []byte {
	perDay := int64(24 * time.Hour / unit)
	day, rest := sinceEpoch/perDay, sinceEpoch%perDay
	if rest < 0 {
		day, rest = day-1, rest+perDay
	}
	b = binary.LittleEndian.AppendUint64(b, uint64(rest*int64(unit)))
	return binary.LittleEndian.AppendUint32(b, uint32(day+julianDayOf1970))
}
