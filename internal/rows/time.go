package rows

import (
	"fmt"
	"strings"
	"time"

	"sluice/internal/schema"
	"sluice/internal/timelayout"
	"sluice/internal/value"
	"sluice/sinks/eventtime"
)

// maxTimeText is more than any layout needs.
const maxTimeText = 128

// TimeField says where a body has its own time.
type TimeField struct {
	Name   string             // empty for none
	Layout *timelayout.Layout // nil for ISO 8601, or a count since 1970 whose unit shows in its length
	Zone   *time.Location     // of a time that is written without one
}

var (
	isoTime, isoDate = mustLayout("iso8601"), mustLayout("%Y-%m-%d")

	// countLayouts has the unit of a count by its digits, which holds for the years 2002 to 2261.
	countLayouts = map[int]*timelayout.Layout{10: mustLayout("unix"), 13: mustLayout("unix_ms"), 16: mustLayout("unix_us"), 19: mustLayout("unix_ns")}
)

func mustLayout(name string) *timelayout.Layout {
	var l timelayout.Layout
	if err := l.Decode(name); err != nil {
		panic(err)
	}
	return &l
}

// timeReader remembers the last text that it read, since neighbouring records often share their time, or its second.
type timeReader struct {
	text, lastText []byte
	last           time.Time
	from, to       int // where lastText has the fraction of its second; both 0 if that is not known
}

// read finds and reads the time. A layout without a year takes it from Kafka's timestamp, so that a record that is read again gets the same.
func (r *timeReader) read(f *TimeField, tree *value.Tree, kafkaTime time.Time) (schema.TimeField, error) {
	at := tree.Find(f.Name)
	if at < 0 || tree.Nodes[at].Kind == value.Null {
		return schema.TimeField{}, fmt.Errorf("the field %.60q, which TIME_FIELD names, is missing or null", f.Name)
	}
	t, ok := r.timeOf(f, &tree.Nodes[at], kafkaTime)
	switch {
	case !ok && f.Layout != nil:
		return schema.TimeField{}, fmt.Errorf("the field %.60q is %.60q, which does not fit the TIME_LAYOUT %s", f.Name, tree.AppendJSON(nil, at), f.Layout)
	case !ok:
		return schema.TimeField{}, fmt.Errorf("the field %.60q is %.60q, and not ISO 8601 or a count of 10, 13, 16 or 19 digits since 1970; set TIME_LAYOUT", f.Name, tree.AppendJSON(nil, at))
	case t.Unix() < 0 || t.Unix() > eventtime.Max/1000:
		return schema.TimeField{}, fmt.Errorf("the field %.60q is %.60q, which is not in the years 1970 to 9999", f.Name, tree.AppendJSON(nil, at))
	}
	return schema.TimeField{Node: at, Time: t}, nil
}

func (r *timeReader) timeOf(f *TimeField, n *value.Node, kafkaTime time.Time) (time.Time, bool) {
	switch n.Kind {
	case value.Timestamp:
		return n.Time(), true
	case value.LocalTimestamp, value.Date:
		t := n.Time()
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), f.Zone), true
	}
	if len(n.Text) > maxTimeText {
		return time.Time{}, false
	}
	text := n.Text
	if n.Kind != value.String {
		r.text = n.AppendText(r.text[:0])
		text = value.Borrow(r.text)
	}
	if t, ok := r.fromLast(text); ok {
		return t, true
	}
	t, ok := f.parse(text, kafkaTime)
	if ok {
		r.remember(text, t)
	}
	return t, ok
}

// fromLast reads a text that differs from the last one in the fraction of its second at most.
func (r *timeReader) fromLast(text string) (time.Time, bool) {
	last := value.Borrow(r.lastText)
	if text == "" || len(text) != len(last) || text[:r.from] != last[:r.from] || text[r.to:] != last[r.to:] {
		return time.Time{}, false
	} else if r.to == 0 {
		return r.last, true
	}
	nanos, digits := fractionOf(text[r.from:r.to])
	return time.Unix(r.last.Unix(), nanos).UTC(), digits == r.to-r.from
}

// remember takes digits for the fraction if they follow a colon, two digits and a point, and the time bears that out.
func (r *timeReader) remember(text string, t time.Time) {
	r.lastText, r.last, r.from, r.to = append(r.lastText[:0], text...), t.UTC(), 0, 0
	point := strings.LastIndexAny(text, ".,")
	if point < 3 || text[point-3] != ':' || strings.IndexAny(text, ".,") != point {
		return
	}
	if nanos, digits := fractionOf(text[point+1:]); nanos > 0 && nanos == int64(t.Nanosecond()) {
		r.from, r.to = point+1, point+1+digits
	}
}

// fractionOf reads the digits, up to nine, that a text begins with.
func fractionOf(text string) (nanos int64, digits int) {
	for ; digits < min(len(text), 9) && text[digits]-'0' <= 9; digits++ {
		nanos = 10*nanos + int64(text[digits]-'0')
	}
	return nanos * [...]int64{0, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 10, 1}[digits], digits
}

func (f *TimeField) parse(text string, near time.Time) (time.Time, bool) {
	layout := f.Layout
	if text = strings.TrimSpace(text); layout == nil {
		whole, _, _ := strings.Cut(text, ".")
		switch {
		case strings.Contains(text, ":"):
			layout = isoTime
		case strings.Contains(text, "-"):
			layout = isoDate
		default:
			layout = countLayouts[len(whole)]
		}
	}
	if layout == nil {
		return time.Time{}, false
	}
	return layout.Parse(text, f.Zone, near)
}
