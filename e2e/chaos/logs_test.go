package chaos

import (
	"bytes"
	"context"
	"os"
	"slices"
	"sort"
	"strconv"
	"time"

	"sluice/e2e/harness"
)

const (
	writeInterval = 100 * time.Millisecond
	rotateAfter   = 100 // writes
)

// lineFormat appends a line of the harness with its time, without a newline. The time is its first number.
type lineFormat func(dst []byte, millis int64, stream string, n int) []byte

// appendText is the lineFormat that the checker reads: the time in milliseconds, and then the line.
func appendText(dst []byte, millis int64, stream string, n int) []byte {
	return harness.AppendLine(append(strconv.AppendInt(dst, millis, 10), ' '), stream, n)
}

// application writes a rotating log.
type application struct {
	*harness.Log
	format        lineFormat
	linesPerWrite int

	writes []interval // each began at the time of its lines

	// tardy are the directories of lines that this machine took longer than the lateness to write. Those are late indeed.
	tardy []int64
}

// run ends with a write that begins after ctx has ended.
func (a *application) run(ctx context.Context) error {
	tick := time.NewTicker(writeInterval)
	defer tick.Stop()
	for writes := 1; ; writes++ {
		<-tick.C
		last := ctx.Err() != nil
		if err := a.write(); err != nil || last {
			return err
		}
		if writes%rotateAfter == 0 {
			if err := a.Rotate(); err != nil {
				return err
			}
		}
	}
}

func (a *application) write() error {
	now := time.Now()
	var text []byte
	for range a.linesPerWrite {
		text = append(a.format(text, now.UnixMilli(), a.Stream, a.Lines), '\n')
		a.Lines++
	}
	file, err := os.OpenFile(a.Path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	for len(text) > 0 { // in mid-line, like a buffered logger
		n, err := file.Write(text[:min(len(text), 4096)])
		if err != nil {
			return err
		}
		text = text[n:]
	}
	a.writes = append(a.writes, interval{now, time.Now()})
	if time.Since(now) >= lateness {
		a.tardy = append(a.tardy, directoryOf(now.UnixMilli()))
	}
	return nil
}

// writtenBefore counts the lines that were in the logs before some time. The applications must have ended.
func (r *run) writtenBefore(t time.Time) (lines int) {
	for _, a := range r.applications {
		lines += a.linesPerWrite * sort.Search(len(a.writes), func(i int) bool { return !a.writes[i].to.Before(t) })
	}
	return lines
}

// lastLineTime needs the applications to have ended.
func (r *run) lastLineTime() time.Time {
	var times []time.Time
	for _, a := range r.applications {
		times = append(times, a.writes[len(a.writes)-1].from)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// cutTime splits a line. One that has no time is left whole, and the checker calls it torn.
func cutTime(line []byte) (millis int64, rest []byte) {
	text, rest, _ := bytes.Cut(line, []byte(" "))
	millis, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, append([]byte("untimed "), line...)
	}
	return millis, rest
}

// directoryOf returns the name of a time's directory: the second at which it begins.
func directoryOf(millis int64) int64 { return (millis - millis%period.Milliseconds()) / 1000 }
