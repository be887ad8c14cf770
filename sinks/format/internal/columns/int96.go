package columns

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"

	"sluice/internal/schema"
)

// julianDayOf1970 is the Julian day number of 1 January 1970.
const julianDayOf1970 = 2_440_588

// storedInt96 is the logical type of a fixed that holds an INT96 as a file has it, since no long holds them all.
const (
	storedInt96 = "int96"
	int96Size   = 12
)

func int96Of(b []byte) deprecated.Int96 {
	return deprecated.Int96{binary.LittleEndian.Uint32(b), binary.LittleEndian.Uint32(b[4:]), binary.LittleEndian.Uint32(b[8:])}
}

func isTimestamp(t *schema.Type) bool { return strings.Contains(t.Logical, "timestamp") }

// toInt96 turns one of Avro's timestamps into Hive's: the nanoseconds of the
// day in 64 bits, then the Julian day in 32.
func toInt96(sinceEpoch int64, logical string) deprecated.Int96 {
	unit := time.Nanosecond
	if strings.HasSuffix(logical, "millis") {
		unit = time.Millisecond
	} else if strings.HasSuffix(logical, "micros") {
		unit = time.Microsecond
	}
	perDay := int64(24 * time.Hour / unit)
	day, rest := sinceEpoch/perDay, sinceEpoch%perDay
	if rest < 0 {
		day, rest = day-1, rest+perDay
	}
	nanos := rest * int64(unit)
	return deprecated.Int96{uint32(nanos), uint32(nanos >> 32), uint32(day + julianDayOf1970)}
}
