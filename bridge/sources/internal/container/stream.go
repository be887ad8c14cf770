package container

import (
	"slices"
	"time"
	"unsafe"

	"sluice/bridge/sources/internal/lines"
	"sluice/internal/prefilter"
	"sluice/offsets/positions"
)

// Rules says which lines make one event.
type Rules struct {
	MaxSize  int
	MaxLines int
	Start    *prefilter.Regexp // a line that matches begins an event, and only such an event takes any other line
	Presets  lines.Presets
	Pause    time.Duration // a line that the runtime got so long after the one before begins an event
}

// Multiline reports whether an event can have several lines.
func (r *Rules) Multiline() bool { return r.Start != nil || r.Presets != 0 }

// Place is where a Line is: its file, and its offsets there.
type Place struct {
	File     *positions.File
	From, To int64
}

// piece is a Line whose text is in a Stream.
type piece struct {
	Place
	at   int // where its text begins; negative if the start has been sent
	time int64
}

// Event is an event, or a part of one that is too large.
type Event struct {
	Body        []byte
	Time        int64 // of its first line
	Offset      int64 // of the Line in which Body begins
	Begun, More bool  // parts come before it, and after it
}

// Stream joins the Lines of stdout or of stderr. It holds, in this order: complete events, the whole lines of an
// event that may go on, and a partial line. Adding the same Lines to an empty Stream gives it the same text, so a
// position needs only their places.
type Stream struct {
	Rules *Rules

	text    []byte // each whole line ends in a line feed
	pieces  []piece
	ends    []int // of the complete events
	lineAt  int   // where the whole lines end
	partial bool

	// Of the event that may go on.
	count    int // of its lines
	trace    lines.Trace
	started  bool  // its first line matched Rules.Start
	lastTime int64 // of the last Line
	paused   bool  // a Pause came before the line at lineAt

	split     bool // a part of the first event has been taken
	splitTime int64
}

// Empty reports whether the stream holds nothing.
func (s *Stream) Empty() bool { return len(s.pieces) == 0 }

// Partial reports whether the last line lacks its end.
func (s *Stream) Partial() bool { return s.partial }

// MayContinue reports whether there is an event of whole lines that the next line may join.
func (s *Stream) MayContinue() bool { return s.count > 0 }

// Add takes the stream's next Line.
func (s *Stream) Add(line *Line, place Place) {
	if !s.partial {
		s.paused = line.Time-s.lastTime > s.Rules.Pause.Milliseconds()
	} else if line.Partial && len(line.Text) == 0 {
		return
	}
	s.pieces = append(s.pieces, piece{place, len(s.text), line.Time})
	s.text, s.lastTime, s.partial = append(s.text, line.Text...), line.Time, true
	if !line.Partial {
		s.EndLine()
	} else if s.tooLarge(s.text[s.lineAt:]) {
		s.EndEvent()
	}
}

// AddRest is Add for the first Line of an event whose first part has been sent.
func (s *Stream) AddRest(line *Line, place Place, sent positions.Unsent) {
	line.Text = line.Text[min(sent.Skip, len(line.Text)):]
	s.split, s.splitTime = true, sent.Time
	s.Add(line, place)
	s.pieces[0].at -= sent.Skip
}

func (s *Stream) tooLarge(text []byte) bool {
	return len(text) > s.Rules.MaxSize && len(lines.Chomp(text)) > s.Rules.MaxSize
}

// EndLine takes the partial line as a whole one.
func (s *Stream) EndLine() {
	r := s.Rules
	s.text, s.partial = append(s.text, '\n'), false
	line := lines.Chomp(s.text[s.lineAt:])
	fits := len(line) <= r.MaxSize
	line = line[:min(len(line), lines.StartWindow)]
	starts := r.Start != nil && r.Start.Match(line)
	joins := false
	if s.count > 0 && fits && !starts && !s.paused {
		s.trace, joins = r.Presets.Continue(s.trace, line)
		joins = joins || s.started
	}
	if !joins {
		s.EndEvent()
		s.trace, s.started = r.Presets.Begin(line), starts || r.Start != nil && s.split && s.lineAt == 0
	}
	s.lineAt = len(s.text)
	if s.count++; s.count >= r.MaxLines || r.Presets == 0 && !s.started {
		s.EndEvent()
	}
}

// EndEvent completes the event of whole lines, if there is one.
func (s *Stream) EndEvent() {
	if s.count > 0 {
		s.ends, s.count = append(s.ends, s.lineAt), 0
	}
}

// Ready reports whether there is something to Take.
func (s *Stream) Ready() bool { return len(s.ends) > 0 || s.tooLarge(s.text[:s.firstEnd()]) }

// firstEnd returns where the first event ends so far.
func (s *Stream) firstEnd() int {
	switch {
	case len(s.ends) > 0:
		return s.ends[0]
	case s.count > 0:
		return s.lineAt
	}
	return len(s.text)
}

// Take removes the first event, or as much of it as one may hold. The stream must be Ready. The body is appended to
// arena.
func (s *Stream) Take(arena *[]byte) Event {
	n := s.firstEnd()
	body := lines.Chomp(s.text[:n])
	if !s.split {
		s.splitTime = s.pieces[0].time
	}
	e := Event{Time: s.splitTime, Offset: s.pieces[0].From, Begun: s.split, More: len(body) > s.Rules.MaxSize}
	if s.split = e.More; e.More {
		body = lines.FirstPart(body, s.Rules.MaxSize)
		n = len(body)
	} else {
		s.ends = s.ends[:copy(s.ends, s.ends[1:])]
	}
	e.Body = slices.Clip(lines.AppendWithLF(arena, body))
	s.discard(n)
	return e
}

// discard removes the first n bytes of text, and the pieces that lie wholly in them.
func (s *Stream) discard(n int) {
	gone := 0
	for ; gone < len(s.pieces) && s.pieces[gone].at < n; gone++ {
		end := len(s.text)
		if gone+1 < len(s.pieces) {
			end = s.pieces[gone+1].at
		}
		if end > n {
			break
		}
	}
	s.text, s.pieces = s.text[:copy(s.text, s.text[n:])], s.pieces[:copy(s.pieces, s.pieces[gone:])]
	s.lineAt = max(s.lineAt-n, 0)
	for i := range s.pieces {
		s.pieces[i].at -= n
	}
	for i := range s.ends {
		s.ends[i] -= n
	}
}

// Unsent returns which lines of a file the stream holds.
func (s *Stream) Unsent(file *positions.File) (u positions.Unsent) {
	for i := range s.pieces {
		p := &s.pieces[i]
		if p.File != file {
			continue
		}
		if u.To == 0 {
			u.From = p.From
		}
		if u.To = p.To; i == 0 && s.split {
			u.Split, u.Skip, u.Time = true, -p.at, s.splitTime
		}
	}
	return u
}

// Shrink frees the room that a large event has left, and returns the bytes of memory that the stream still takes.
func (s *Stream) Shrink() int {
	const small = 16 << 10
	if cap(s.text) > max(4*len(s.text), small) {
		s.text, s.pieces = slices.Clone(s.text), slices.Clone(s.pieces)
	}
	return cap(s.text) + cap(s.pieces)*int(unsafe.Sizeof(piece{}))
}
