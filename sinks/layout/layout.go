// Package layout decides which file a record belongs in, from a path template
// with Flume's escapes.
package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/sinks/eventtime"
)

const (
	maxName = 255  // of one level, on HDFS and on local file systems
	maxPath = 3072 // of a directory; leaves room for a file's name below Linux's 4,096
	maxWrap = 128  // of prefix and suffix together; the rest holds offsets and id
)

// Options describe a layout. Only Path is required.
type Options struct {
	Path   string         // absolute, without a scheme
	Prefix string         // before a file's name; may hold escapes
	Suffix string         // after a file's name and before its extension
	Zone   *time.Location // UTC if nil
	// Round floors one field of the clock: 10 minutes gives :00, :10 and so on.
	Round time.Duration
	// MissingHeader stands for a header or a field that is absent or empty. By default that
	// is Hive's name for null after an equals sign, and "unknown" elsewhere.
	MissingHeader string
	// KafkaTime places records by Kafka's timestamp, whatever their headers say.
	KafkaTime bool
}

// Problem is a mistake in one field of Options.
type Problem struct {
	Field string
	Err   error
}

// Problems is the error of New: one for each wrong field.
type Problems []Problem

func (ps Problems) Error() string {
	texts := make([]string, len(ps))
	for i, p := range ps {
		texts[i] = p.Field + ": " + p.Err.Error()
	}
	return strings.Join(texts, "; ")
}

// Layout is a checked template. It is safe for concurrent use.
type Layout struct {
	root, suffix string
	parts        []part // of the key: the directory below the root, then the prefix
	clock        clock
	fields       []string
	timed        bool // some part needs the event's time
	timeOf       func(*kgo.Record) (int64, error)
}

// New checks the options.
func New(o Options) (*Layout, error) {
	root, dir, pathErr := parsePath(o.Path)
	prefix, prefixErr := parsePrefix(o.Prefix, len(o.Suffix))
	round, roundErr := newRounding(o.Round)
	var missingErr error
	if len(appendEscaped(nil, o.MissingHeader)) > maxWrap {
		missingErr = fmt.Errorf("is over %d bytes; choose a shorter word", maxWrap)
	}
	problems := slices.DeleteFunc(Problems{
		{"Path", pathErr}, {"Prefix", prefixErr}, {"Suffix", checkSuffix(o.Suffix)},
		{"Round", roundErr}, {"MissingHeader", missingErr},
	}, func(p Problem) bool { return p.Err == nil })
	if len(problems) > 0 {
		return nil, problems
	}

	l := &Layout{root: root, suffix: o.Suffix, parts: slices.Concat(dir, prefix), timeOf: eventtime.Of}
	if o.KafkaTime {
		l.timeOf = eventtime.OfKafka
	}
	l.clock = newClock(cmp.Or(o.Zone, time.UTC), round, l.parts)
	for i := range l.parts {
		p := &l.parts[i]
		l.timed = l.timed || p.kind == timeField || p.kind == millis
		if p.kind == bodyField {
			p.field, l.fields = len(l.fields), append(l.fields, p.text)
		}
		p.missing = cmp.Or(o.MissingHeader, "unknown")
		if o.MissingHeader == "" && i > 0 && l.parts[i-1].kind == literal && strings.HasSuffix(l.parts[i-1].text, "=") {
			p.missing = hiveNull
		}
	}
	return l, nil
}

// Root is the path up to the last slash before the first escape, without that
// slash, or the whole path if it has no escape.
func (l *Layout) Root() string { return l.root }

// Fields returns the names in the escapes %[field:name], in the order that PlaceWith takes their values.
func (l *Layout) Fields() []string { return l.fields }

// File returns the path, relative to the root, of the file with a key from
// Place. The stem's end must make it unique: where a very long topic name would
// take the file's name past 255 bytes, the stem's start is cut.
func (l *Layout) File(key, stem, extension string) string {
	prefix := key[strings.LastIndexByte(key, '/')+1:]
	room := maxName - len("%5F") - len(prefix) - len(l.suffix) - len(extension)
	stem = stem[max(0, len(stem)-room):]
	if prefix == "" && isHidden(stem) {
		stem = string(appendEscaped(nil, stem[:1])) + stem[1:]
	}
	return key + stem + l.suffix + extension
}

// SplitsByPartition reports whether the partition is in the path or the prefix.
func (l *Layout) SplitsByPartition() bool {
	return slices.ContainsFunc(l.parts, func(p part) bool { return p.kind == partition })
}

// FilesPerDay estimates the files that a steady stream makes on one partition,
// leaving aside rolls by size and count. Where splitsOnHeader, each value of
// the headers and fields makes that many.
func (l *Layout) FilesPerDay(rollInterval time.Duration) (perPartition int, splitsOnHeader bool) {
	periods, rolls := 1, 1
	for _, p := range l.parts {
		switch p.kind {
		case header, bodyField:
			splitsOnHeader = true
		case millis:
			periods = int(day / time.Millisecond)
		case timeField:
			periods = max(periods, l.clock.round.periodsPerDay(p.unit))
		}
	}
	if rollInterval > 0 {
		rolls = int((day + rollInterval - 1) / rollInterval)
	}
	if periods == 1 || rolls == 1 {
		return max(periods, rolls), splitsOnHeader
	}
	return periods + rolls, splitsOnHeader // each period's end falls inside a transaction, and splits it
}
