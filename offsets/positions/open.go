package positions

// Open is what has been read of a container's log and not yet sent, because more of its event may follow. It says
// where those lines are, and holds none of their text, which no interceptor has seen.
type Open struct {
	// Streams has the unsent lines of stdout, and then those of stderr.
	Streams [2]Unsent
	// From is the start of a line before which all has been sent. Tail is the hash of the bytes before it.
	From int64
	Tail uint64
}

// Unsent is the lines of one stream between two offsets of a file. The other stream's lines there do not count.
type Unsent struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// With Split, the lines are the rest of an event whose first part has been sent, with Skip bytes of the
	// first line's text. Time is that event's, in milliseconds since 1970.
	Split bool  `json:"split,omitempty"`
	Skip  int   `json:"skip,omitempty"`
	Time  int64 `json:"time,omitempty"`
}

// Any reports whether a stream has unsent lines.
func (o Open) Any() bool { return o.Streams != [2]Unsent{} }

// Bytes returns the length of the stretches that hold the unsent lines.
func (o Open) Bytes() int64 {
	return o.Streams[0].To - o.Streams[0].From + o.Streams[1].To - o.Streams[1].From
}

// Rewound returns the position for a reader that knows no streams: it lies before all that is open.
func (f File) Rewound() File {
	if f.Open.Any() {
		f.Offset, f.Tail, f.Open = f.Open.From, f.Open.Tail, Open{}
	}
	return f
}

// storedOpen is Open in a record. The record's own offset is the rewound one, so that a sluice which passes over
// this part loses no line.
type storedOpen struct {
	Offset int64  `json:"offset"`
	Tail   uint64 `json:"tail,string"`
	Stdout Unsent `json:"stdout,omitzero"`
	Stderr Unsent `json:"stderr,omitzero"`
}

// fileFields is a File without its methods.
type fileFields File

// storedFile is a File in a record.
type storedFile struct {
	fileFields
	Open *storedOpen `json:"open,omitempty"`
}

func (f File) stored() storedFile {
	s := storedFile{fileFields: fileFields(f.Rewound())}
	if f.Open.Any() {
		s.Open = &storedOpen{f.Offset, f.Tail, f.Open.Streams[0], f.Open.Streams[1]}
	}
	return s
}

func (s storedFile) file() File {
	f := File(s.fileFields)
	if o := s.Open; o != nil {
		f.Open = Open{[2]Unsent{o.Stdout, o.Stderr}, f.Offset, f.Tail}
		f.Offset, f.Tail = o.Offset, o.Tail
	}
	return f
}

func (u Unsent) valid() bool { return 0 <= u.From && u.From <= u.To && u.Skip >= 0 }
