package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

// frames shows each frame as its body, with < and > where other parts adjoin, and ! where it was cut.
func frames(f *Framer) (shown []string) {
	defer f.Close()
	mark := func(on bool, sign string) string { return map[bool]string{true: sign}[on] }
	for {
		next, err := f.Next()
		if err != nil {
			return shown
		}
		for _, frame := range next {
			shown = append(shown, mark(frame.Before, "«")+string(frame.Body)+mark(frame.After, "»")+mark(frame.Cut, "!"))
		}
	}
}

type chunked struct {
	data []byte
	size int
}

func (c *chunked) Read(p []byte) (int, error) {
	if len(c.data) == 0 {
		return 0, io.EOF
	}
	n := copy(p, c.data[:min(c.size, len(c.data))])
	c.data = c.data[n:]
	return n, nil
}

func TestFraming(t *testing.T) {
	for _, c := range []struct {
		in      string
		counted bool
		want    []string
	}{
		{"a\n\nb", false, []string{"a", "", "b"}},
		{"\ufeffa\r\n\r\n\ufeffb\r\n", false, []string{"a", "", "b"}},
		{"\ufeff", false, nil},
		{"a\rb\n\xff\x00\n", false, []string{"a\rb", "\xff\x00"}},
		{"\ufeff12345678\r\n", false, []string{"12345678"}},
		{"12345678abcdefghX\ny\n", false, []string{"12345678»", "«abcdefgh»", "«X", "y"}},
		{"4 <1>a\n", false, []string{"4 <1>a"}},
		{"4 <1>a6 <1>b\nc<2>line\n5 <1>d\n", true, []string{"<1>a", "<1>b\nc", "<2>line", "<1>d"}},
		{"2024 was\n12\n0 <1>\n", true, []string{"2024 was", "12", "0 <1>"}},
		{"4 <1>a4 junk", true, []string{"<1>a", "junk"}},
		{"11 <1>456789ab4 <1>c", true, []string{"<1>45678»", "«9ab", "<1>c"}},
		{"999999999 <1>abc", true, []string{"<1>abc!"}},
		{"20 <1 m\n<14>next\n", true, []string{"20 <1 m", "<14>next"}},
		{"9 <b>\n9 <>\n9 <1234>\n3 <14>\n9 <1", true, []string{"9 <b>", "9 <>", "9 <1234>", "3 <14>", "9 <1"}},
		{"4 <1>a<1>b\n2 cats\n", true, []string{"<1>a", "<1>b", "2 cats"}},
		{"4 <1>a\r\n1 b\x001 c", true, []string{"<1>a", "", "b", "", "c"}},
		{"<11>a\x00<11>b\x00<11>c\x00", true, []string{"<11>a", "<11>b", "<11>c"}},
		{"<1>a\r\n\x00<1>b\nc\x00<1>d\n", true, []string{"<1>a", "", "<1>b", "c", "<1>d"}},
		{"{}\x00{}\x00", true, []string{"{}", "{}"}},
		{"<1>45678\x00<1>456789\x00", true, []string{"<1>45678", "<1>45678»", "«9"}},
		{"8 <1>\x00<2>\x00", true, []string{"<1>\x00<2>\x00"}},
	} {
		for _, size := range []int{1, 2, 1000} {
			if got := frames(&Framer{In: &chunked{[]byte(c.in), size}, Limit: 8, Counted: c.counted}); !slices.Equal(got, c.want) {
				t.Errorf("%q in reads of %d: %q, want %q", c.in, size, got, c.want)
			}
		}
	}
}

func TestNULInsideALineStays(t *testing.T) {
	got := frames(&Framer{In: strings.NewReader("<1>a\x00<\x00b\x00\x00c\n<1>d\n"), Limit: 20, Counted: true})
	if !slices.Equal(got, []string{"<1>a\x00<\x00b\x00\x00c", "<1>d"}) {
		t.Errorf("%q", got)
	}
}

func TestMessagesThatEndInNULWaitForNoMoreInput(t *testing.T) {
	in := strings.NewReader("<11>a\x00<11>b\x00<11>c\x00")
	f := &Framer{In: in, Limit: 8, Counted: true}
	if got, _ := f.Next(); len(got) != 3 || f.err != nil {
		t.Errorf("%d frames, after reading up to %v", len(got), f.err)
	}
}

func TestLineThatBreaksOffIsMarked(t *testing.T) {
	in := io.MultiReader(strings.NewReader("a\nb"), iotest.ErrReader(errors.New("reset")))
	if got := frames(&Framer{In: in, Limit: 8}); !slices.Equal(got, []string{"a", "b!"}) {
		t.Errorf("%q", got)
	}
}

// Sizes around the buffer's, where the framer takes and gives back memory.
func TestMessagesOfAnySizeComeBackWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		near := rapid.Custom(func(t *rapid.T) int {
			return rapid.SampledFrom([]int{30, BufferSize, 4 * BufferSize}).Draw(t, "base") + rapid.IntRange(-20, 20).Draw(t, "off")
		})
		var in bytes.Buffer
		var want []string
		for i, size := range rapid.SliceOfN(near, 0, 6).Draw(t, "sizes") {
			message := "<1>" + strings.Repeat(fmt.Sprint(i, "-abcdefg"), size)[:size]
			want = append(want, message)
			fmt.Fprintf(&in, rapid.SampledFrom([]string{"%[2]s\n", "\ufeff%[2]s\r\n", "%d %s"}).Draw(t, "form"), len(message), message)
			if rapid.Bool().Draw(t, "two that end in NUL") {
				want = append(want, message, "<2>", "<3>")
				in.WriteString(message + "\x00<2>\x00<3>\n")
			}
		}
		held := 0
		f := &Framer{
			In: &chunked{in.Bytes(), near.Draw(t, "read")}, Limit: near.Draw(t, "limit"), Counted: true,
			Hold: func(n int) (func(), error) { held += n; return func() { held -= n }, nil },
		}
		var got []string
		for next, err := f.Next(); err == nil; next, err = f.Next() {
			if len(f.buf) > max(BufferSize, held) {
				t.Fatalf("a buffer of %d, with %d granted", len(f.buf), held)
			}
			for _, frame := range next {
				if len(frame.Body) > f.Limit {
					t.Fatalf("a frame of %d", len(frame.Body))
				}
				if !frame.Before {
					got = append(got, "")
				}
				got[len(got)-1] += string(frame.Body)
			}
		}
		if f.Close(); !slices.Equal(got, want) || held != 0 {
			t.Fatalf("%d messages for %d, or other ones; %d bytes still held", len(got), len(want), held)
		}
	})
}

var (
	octetCount = regexp.MustCompile(`[1-9]\d* <\d{1,3}>`)
	notText    = regexp.MustCompile(`[^ "-~]`) // line ends, NUL, byte order marks, and the marks that frames adds
	countBytes = regexp.MustCompile(`[\d ]`)
)

// requireNoTextLost lets digits and spaces go only from input that holds a count.
func requireNoTextLost(t *testing.T, data []byte, shown []string) {
	in, out := notText.ReplaceAllString(string(data), ""), notText.ReplaceAllString(strings.Join(shown, ""), "")
	if octetCount.Match(data) {
		in, out = countBytes.ReplaceAllString(in, ""), countBytes.ReplaceAllString(out, "")
	}
	if in != out {
		t.Fatalf("%q became %q", data, shown)
	}
}

func FuzzFramer(f *testing.F) {
	f.Add([]byte("\ufeffa\r\n5 <1>a\n12 <1>\r\n\r\nabcde3 x"), uint8(3), uint8(4), true)
	f.Add([]byte("abc\r\r\n\n\xef\xbb"), uint8(0), uint8(2), false)
	f.Add([]byte("<11>a\x00<11>b\x00c\n\x0020 <1 min\n4 <1>\x00"), uint8(1), uint8(9), true)
	f.Fuzz(func(t *testing.T, data []byte, read, limit uint8, counted bool) {
		run := func(size int) []string {
			return frames(&Framer{In: &chunked{data, size}, Limit: int(limit) + 1, Counted: counted})
		}
		whole := run(len(data))
		parts := run(int(read) + 1)
		if !slices.Equal(whole, parts) && (!counted || bytes.IndexByte(data, 0) < 0) {
			t.Fatalf("in one read %q, in several %q", whole, parts)
		}
		if counted {
			requireNoTextLost(t, data, whole)
			requireNoTextLost(t, data, parts)
			return
		}
		var want []string
		for line := range bytes.Lines(data) {
			if string(line) == byteOrderMark {
				continue
			}
			body, before := TrimLine(line), ""
			for ; len(body) > int(limit)+1; body, before = body[int(limit)+1:], "«" {
				want = append(want, before+string(body[:int(limit)+1])+"»")
			}
			want = append(want, before+string(body))
		}
		if !slices.Equal(whole, want) {
			t.Fatalf("%q, want %q", whole, want)
		}
	})
}

func BenchmarkFramer(b *testing.B) {
	data := bytes.Repeat([]byte(strings.Repeat("x", 199)+"\n"), 50_000)
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		f := &Framer{In: bytes.NewReader(data), Limit: 1 << 20}
		for _, err := f.Next(); err == nil; _, err = f.Next() {
		}
	}
}
