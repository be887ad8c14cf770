package cursor

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/sources/internal/commit"
	"sluice/bridge/sources/internal/container"
	"sluice/bridge/sources/internal/lines"
	"sluice/offsets/positions"
)

// mostJoined is how many bytes of joined events end a batch. They come on top of what was read for it.
const mostJoined = 2 << 20

var streamValues = [2][]byte{slices.Clip([]byte(container.StreamNames[0])), slices.Clip([]byte(container.StreamNames[1]))}

// Containers reads the logs of containers for a Reader.
type Containers struct {
	reader   *Reader
	rules    container.Rules
	parser   container.Parser
	unparsed func()
	headers  [9]kgo.RecordHeader
	replayed []byte
}

// ForContainers makes r a reader of containers' logs. A line that comes a pause after the one before continues no
// event. unparsed is called for each line that is in neither format.
func (r *Reader) ForContainers(pause time.Duration, unparsed func()) *Containers {
	s := &r.splitter
	c := &Containers{reader: r, unparsed: unparsed, rules: container.Rules{
		MaxSize: s.MaxSize, MaxLines: s.MaxLines, Start: s.Start, Presets: s.Presets, Pause: pause,
	}}
	s.Start, s.Presets = nil, 0 // it is left with the lines that are not parsed whole
	r.longest = max(r.longest, turnBytes)
	return c
}

// BeginsBefore reports whether a log's first line is dated before t.
func (c *Containers) BeginsBefore(head []byte, t time.Time) bool {
	var line container.Line
	first, _, _ := bytes.Cut(head, []byte("\n"))
	return c.parser.Parse(first, &line) && line.Time < t.UnixMilli()
}

// Joiner makes the events of one container's log, whose files it must be given in order. What it holds between
// turns is noted in their positions, from which Replay reads it again.
type Joiner struct {
	Streams [2]container.Stream
	// Grew says which streams got a line in the last turn.
	Grew [2]bool

	*Containers
	lane uint32
	pod  []kgo.RecordHeader

	// The value of the last timestamp header, which lies in the batch.
	millis    int64
	timestamp []byte
}

// NewJoiner returns the joiner of the log that has this name, which may be empty.
func (c *Containers) NewJoiner(name container.Name, lane uint32) *Joiner {
	j := &Joiner{Containers: c, lane: lane, Streams: [2]container.Stream{{Rules: &c.rules}, {Rules: &c.rules}}}
	for _, h := range [...][2]string{{"namespace", name.Namespace}, {"pod", name.Pod}, {"container", name.Container}} {
		if h[1] != "" {
			j.pod = append(j.pod, kgo.RecordHeader{Key: h[0], Value: slices.Clip([]byte(h[1]))})
		}
	}
	return j
}

// Turn is Reader.Turn for one of the log's files. Call Note afterwards for each of them.
func (j *Joiner) Turn(b *commit.Batch, c *Content, pos *positions.File, end lines.End) (Outcome, error) {
	if j.Grew = [2]bool{}; len(b.Arena) >= mostJoined {
		return BatchFull, nil
	}
	j.reader.joiner = j
	defer func() { j.reader.joiner = nil }()
	return j.reader.Turn(b, c, pos, j.lane, end)
}

// Flush adds the events that are complete, and reports whether the batch had room for all. pos names the log.
func (j *Joiner) Flush(b *commit.Batch, pos *positions.File) bool {
	if !j.Streams[0].Ready() && !j.Streams[1].Ready() {
		return true
	}
	return len(b.Arena) < mostJoined && j.addReady(b, j.logHeaders(b, pos))
}

// Note stores in a position which of its file's lines the joiner holds.
func (j *Joiner) Note(pos *positions.File) {
	for i := range j.Streams {
		pos.Open.Streams[i] = j.Streams[i].Unsent(pos)
	}
	if !pos.Open.Any() {
		pos.Open = positions.Open{}
	}
}

// logHeaders begins a run of events, and returns the headers that all of them have.
func (j *Joiner) logHeaders(b *commit.Batch, pos *positions.File) []kgo.RecordHeader {
	j.timestamp = nil
	return append(append(j.headers[:0], j.reader.nameHeaders(b, pos)...), j.pod...)
}

// addEvents takes the lines of data[at:], and returns where they end. data begins at the offset base.
func (j *Joiner) addEvents(b *commit.Batch, pos *positions.File, data []byte, base int64, at int, end lines.End) int {
	named := j.logHeaders(b, pos)
	var line container.Line
	for room := j.addReady(b, named); room && at < len(data) && !b.Full(); {
		if data[at] == 0 && !pos.Split {
			at = j.reader.skipHole(data, at, j.reader.splitter.Unit())
		}
		raw, n := j.cutLine(data[at:], end)
		switch {
		case pos.Split || n > 0 && !j.parser.Parse(raw, &line):
			n = j.addUnjoined(b, pos, named, data[at:], base+int64(at), end)
		case n == 0:
		case len(raw) == j.reader.longest:
			n = j.beginLongLine(b, pos, named, &line, data[at:], base+int64(at))
		default:
			room = j.addLine(b, named, &line, container.Place{File: pos, From: base + int64(at), To: base + int64(at+n)})
		}
		if n == 0 {
			break
		}
		at += n
	}
	j.noteRewound(pos, data, base)
	return at
}

// cutLine returns data's first line, and its length with the line feed, which is 0 if the line is incomplete. Of a
// line that is longer than one read, it returns the start.
func (c *Containers) cutLine(data []byte, end lines.End) (raw []byte, n int) {
	data = data[:min(len(data), c.reader.longest)]
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return data[:i], i + 1
	}
	if end == lines.Final || len(data) == c.reader.longest {
		return data, len(data)
	}
	return nil, 0
}

// addLine takes a parsed line, and reports whether the batch had room for the events that it completes.
func (j *Joiner) addLine(b *commit.Batch, named []kgo.RecordHeader, line *container.Line, place container.Place) bool {
	s := &j.Streams[line.Stream]
	if line.Partial || j.rules.Multiline() || !s.Empty() || len(line.Text) > j.rules.MaxSize {
		s.Add(line, place)
		j.Grew[line.Stream] = true
		return j.addReadyOf(b, named, line.Stream)
	}
	body := bytes.TrimSuffix(line.Text, []byte("\r"))
	if line.Decoded {
		from := len(b.Arena)
		b.Arena = append(b.Arena, body...)
		body = b.Arena[from:]
	}
	j.add(b, named, line.Stream, container.Event{Body: slices.Clip(body), Time: line.Time, Offset: place.From})
	return true
}

func (j *Joiner) addReady(b *commit.Batch, named []kgo.RecordHeader) bool {
	return j.addReadyOf(b, named, container.Stdout) && j.addReadyOf(b, named, container.Stderr)
}

func (j *Joiner) addReadyOf(b *commit.Batch, named []kgo.RecordHeader, stream int) bool {
	for s := &j.Streams[stream]; s.Ready(); {
		if b.Full() {
			return false
		}
		j.add(b, named, stream, s.Take(&b.Arena))
	}
	return true
}

// add gives an event its headers, and adds it to the batch. stream is negative for a line that has none.
func (j *Joiner) add(b *commit.Batch, headers []kgo.RecordHeader, stream int, e container.Event) {
	if stream >= 0 {
		if j.timestamp == nil || e.Time != j.millis {
			from := len(b.Arena)
			b.Arena = strconv.AppendInt(b.Arena, e.Time, 10)
			j.millis, j.timestamp = e.Time, slices.Clip(b.Arena[from:])
		}
		headers = append(headers, kgo.RecordHeader{Key: "stream", Value: streamValues[stream]}, kgo.RecordHeader{Key: "timestamp", Value: j.timestamp})
	}
	b.Add(e.Body, j.reader.laneOfTurn(j.lane), j.reader.eventHeaders(b, headers, e.Offset, e.Begun, e.More))
}

// addUnjoined adds a line that is in neither format, or the next part of a line that is too large, and returns how
// many bytes that took.
func (j *Joiner) addUnjoined(b *commit.Batch, pos *positions.File, named []kgo.RecordHeader, data []byte, offset int64, end lines.End) int {
	body, n, more := j.reader.splitter.Next(data, end, &b.Arena)
	if n == 0 {
		return 0
	}
	if !pos.Split && pos.SplitStream == "" {
		j.unparsed()
	}
	j.add(b, named, slices.Index(container.StreamNames[:], pos.SplitStream), container.Event{Body: body, Time: pos.SplitTime, Offset: offset, Begun: pos.Split, More: more})
	if pos.Split = more; !more {
		pos.SplitStream, pos.SplitTime = "", 0
	}
	return n
}

// beginLongLine adds the first part of a line that is longer than one read, which a runtime writes only if its own
// limit is lifted. It returns how many bytes that took.
func (j *Joiner) beginLongLine(b *commit.Batch, pos *positions.File, named []kgo.RecordHeader, line *container.Line, data []byte, offset int64) int {
	if line.Decoded || data[0] == '{' { // only spaces can follow an object, and the line is no runtime's
		return j.addUnjoined(b, pos, named, data, offset, lines.Open)
	}
	s := &j.Streams[line.Stream]
	if s.Partial() {
		s.EndLine()
	}
	if s.EndEvent(); !j.addReadyOf(b, named, line.Stream) || b.Full() {
		return 0
	}
	prefix := j.reader.longest - len(line.Text)
	pos.SplitStream, pos.SplitTime = container.StreamNames[line.Stream], line.Time
	return prefix + j.addUnjoined(b, pos, named, data[prefix:], offset, lines.Open)
}

// noteRewound moves the place before which all is sent up to the first open line, if data has the bytes for its hash.
func (j *Joiner) noteRewound(pos *positions.File, data []byte, base int64) {
	j.Note(pos)
	first := int64(math.MaxInt64)
	for _, u := range pos.Open.Streams {
		if u.To > 0 {
			first = min(first, u.From)
		}
	}
	if from := max(first-positions.Window, 0); from >= base && first <= base+int64(len(data)) {
		pos.Open.From, pos.Open.Tail = first, xxhash.Sum64(data[from-base:first-base])
	}
}

// Replay gives the joiner the lines of a file that its position notes as open. It returns ErrChanged if the file
// ends before them.
func (j *Joiner) Replay(c *Content, pos *positions.File) error {
	if j.replayed == nil {
		j.replayed = make([]byte, j.reader.longest+leastHole)
	}
	for stream, u := range pos.Open.Streams {
		for at, inLongLine := u.From, false; at < u.To; {
			data := j.replayed[:min(int64(len(j.replayed)), u.To-at)]
			if n, err := c.Read(data, at); n < len(data) {
				return cmp.Or(err, ErrChanged)
			}
			end, text := lines.Open, beforeHole(data, len(data)-len(bytes.TrimLeft(data, "\x00")), 1)
			if at+int64(len(data)) == u.To || len(text) < len(data) {
				end = lines.Final
			}
			at += int64(j.replayLines(pos, stream, text, at, end, &inLongLine))
		}
	}
	return nil
}

// replayLines adds one stream's lines of data, which begins at the offset base, and returns where they end.
func (j *Joiner) replayLines(pos *positions.File, stream int, data []byte, base int64, end lines.End, inLongLine *bool) (at int) {
	s, u := &j.Streams[stream], pos.Open.Streams[stream]
	var line container.Line
	for {
		at = len(data) - len(bytes.TrimLeft(data[at:], "\x00"))
		raw, n := j.cutLine(data[at:], end)
		if n == 0 {
			return at
		}
		long := len(raw) == j.reader.longest
		if !long && !*inLongLine && j.parser.Parse(raw, &line) && line.Stream == stream {
			place := container.Place{File: pos, From: base + int64(at), To: base + int64(at+n)}
			if u.Split && s.Empty() {
				s.AddRest(&line, place, u)
			} else {
				s.Add(&line, place)
			}
		}
		at, *inLongLine = at+n, long
	}
}
