package lines

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/internal/prefilter"
)

// split feeds data to a splitter so many bytes at a time. A part of a larger event ends in "…".
func split(s *Splitter, data []byte, step int) (events []string) {
	var arena []byte
	for at, seen := 0, 0; at < len(data); {
		end := Open
		if seen == len(data) {
			end = Final
		}
		body, n, more := s.Next(data[at:seen], end, &arena)
		switch {
		case n > 0 && more:
			events = append(events, string(body)+"…")
		case n > 0:
			events = append(events, string(body))
		case end == Final:
			return append(events, "stuck")
		default:
			seen = min(seen+step, len(data))
		}
		at += n
	}
	return events
}

var unindented = prefilter.New(regexp.MustCompile(`^\S`))

func TestEvents(t *testing.T) {
	for name, c := range map[string]struct {
		splitter Splitter
		text     string
		want     []string
	}{
		"line ends":              {Splitter{MaxSize: 8}, "a\r\n\nb\rc\nlast", []string{"a", "", "b\rc", "last"}},
		"just at the limit":      {Splitter{MaxSize: 4}, "abcd\r\nabcde\n", []string{"abcd", "abcd…", "e"}},
		"no character is cut":    {Splitter{MaxSize: 4}, "ab日本\n", []string{"ab…", "日…", "本"}},
		"bytes that are no text": {Splitter{MaxSize: 8}, "\xff\x00\n", []string{"\xff\x00"}},
		"several lines":          {Splitter{MaxSize: 99, Start: unindented, MaxLines: 9}, " x\na\r\n b\r\nc", []string{" x", "a\n b", "c"}},
		"too many lines":         {Splitter{MaxSize: 99, Start: unindented, MaxLines: 2}, "a\n b\n c\n", []string{"a\n b", " c"}},
	} {
		for _, step := range []int{1, len(c.text)} {
			if got := split(&c.splitter, []byte(c.text), step); !slices.Equal(got, c.want) {
				t.Errorf("%s, %d bytes at a time: got %q, want %q", name, step, got, c.want)
			}
		}
	}
}

// How a file is cut into reads must not show in its events, and no byte but line ends may go.
func FuzzSplitter(f *testing.F) {
	f.Add([]byte("a\r\n b\n日本語日本語\nlast"), uint8(0), uint8(1), false)
	f.Add([]byte("a\x00\r\x00\n\x00 \x00\x3d\xd8\x00\xde"), uint8(1), uint8(3), true)
	f.Add([]byte("\xd6\xd0\xd6\xd0\xd6\xd0\xd6\xd0\xd6\n x\n"), uint8(2), uint8(2), true)
	f.Fuzz(func(t *testing.T, data []byte, charset, step uint8, multiline bool) {
		s := Splitter{MaxSize: 9, MaxLines: 3}
		if multiline {
			s.Start = unindented
		}
		var c Charset
		if err := c.Decode([]string{"", "utf-16le", "gbk"}[charset%3]); err != nil {
			t.Fatal(err)
		}
		s.Use(c)
		original := bytes.Clone(data)
		whole, pieces := split(&s, data, len(data)), split(&s, data, int(step)+1)
		if !slices.Equal(whole, pieces) || !bytes.Equal(data, original) {
			t.Fatalf("read whole it is %q, and in pieces %q", whole, pieces)
		}
		if !bytes.Contains(data, []byte("stuck")) && slices.Contains(whole, "stuck") {
			t.Fatalf("stuck after %q", whole)
		}
		bare := strings.NewReplacer("\r", "", "\n", "")
		unmarked := func(text string) string { return strings.ReplaceAll(bare.Replace(text), "…", "") }
		if charset%3 == 0 && !bytes.Contains(data, []byte("\xe2")) && unmarked(strings.Join(whole, "")) != unmarked(string(data)) {
			t.Fatalf("the events are %q", whole)
		}
	})
}

func BenchmarkSplitter(b *testing.B) {
	data := bytes.Repeat([]byte(strings.Repeat("x", 195)+"\n"), 5000)
	s := Splitter{MaxSize: 1 << 20}
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		for rest := data; len(rest) > 0; {
			_, n, _ := s.Next(rest, Open, nil)
			rest = rest[n:]
		}
	}
}
