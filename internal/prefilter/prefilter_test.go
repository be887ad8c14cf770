package prefilter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	accessLine = `10.201.33.7 - - [05/Mar/2026:07:08:09 +0000] "GET /shop/basket/81273?id=4bf92f35 HTTP/1.1" 200 40961 ` +
		`"https://example.com/search" "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/131.0"`
	cyrillicLine = "2026-03-05 07:08:09.123 INFO заказ 8812734 принят к доставке за 35 мс, в очереди ещё 12 заказов, склад работает"
)

// rare has patterns that match neither line above, each with a text that it matches.
var rare = [][2]string{
	{`healthz|readyz`, "GET /readyz"},
	{`(?i)password=\S+`, "PAſſWORD=\xff"},
	{`(?i)token|secret|api[_-]?key`, "API\u212aEY"},
	{`\b\d{16}\b`, "n=4111111111111111"},
	{`\d{3}-\d{2}-\d{4}`, "078-05-1120"},
	{`\b(\d{4}[ -]?){3}\d{4}\b`, "4111 11111111-1111"},
	{`[\w.]+@\w+\.com`, "bob@example.com"},
	{`" 5\d\d \d+`, `" 503 0`},
	{`(?i)ошибка`, "ОШИБКА"},
	{`^.*(DEBUG|TRACE).*$`, "a TRACE b"},
	{`[0-9a-f]{32,}`, strings.Repeat("4b", 40)},
	{`\bAKIA[A-Z0-9]{16}|-----BEGIN .* KEY`, "-----BEGIN RSA KEY"},
	{`(?i)alpha|bravo|charlie|delta|foxtrot|golf|hotel|india|juliett|kilo|lima|mike|oscar|papa|quebec|romeo|sierra|tango`, "Sierra"},
}

func TestOrdinaryLinesAreSparedTheEngine(t *testing.T) {
	for _, c := range rare {
		re := New(regexp.MustCompile(c[0]))
		for _, line := range []string{accessLine, cyrillicLine} {
			if re.mayMatch([]byte(line)) {
				t.Errorf("%s goes to the engine for %s", c[0], line)
			}
			for shift := range 2 * stride {
				if text := line + strings.Repeat(" ", shift+1) + c[1]; !re.Match([]byte(text)) || !re.Match([]byte(text+" "+line)) {
					t.Errorf("%s does not match %s", c[0], text)
				}
			}
		}
	}
}

func requireSame(t interface{ Fatalf(string, ...any) }, re *Regexp, text string) {
	if got, want := re.Match([]byte(text)), re.engine.MatchString(text); got != want {
		t.Fatalf("%q on %q: Match is %v, want %v", re.engine, text, got, want)
	}
	if got, want := re.FindSubmatchIndex([]byte(text)), re.engine.FindStringSubmatchIndex(text); !slices.Equal(got, want) {
		t.Fatalf("%q on %q: found %v, want %v", re.engine, text, got, want)
	}
}

// generated is a pattern, and a generator of texts that match it unless an anchor is in the way.
type generated struct {
	pattern string
	text    func(t *rapid.T) string
}

// atoms has patterns, each followed by texts that it matches.
var atoms = [][]string{
	{`a`, "a"}, {`ab`, "ab"}, {`Q@z`, "Q@z"}, {`-`, "-"}, {`é`, "é"}, {`日本`, "日本"}, {`😀`, "😀"}, {`\x00`, "\x00"},
	{`(?i:k)`, "k", "K", "\u212a"}, {`(?i:ask)`, "ASK", "aſ\u212a"}, {`(?i:ſ)`, "s", "S", "ſ"}, {`(?i:σж)`, "ςЖ", "Σж"},
	{`(?i:[j-t])`, "J", "ſ", "\u212a"}, {`[Kk]`, "k", "K"}, {`[xé日]`, "x", "é", "日"}, {`[а-я]`, "а", "я"},
	{`\d`, "0", "9"}, {`\w`, "_", "Z"}, {`\S`, "x", "é", "\xff"}, {`[^a]`, "\n", "日", "\xe6"}, {`\p{Han}`, "日"},
	{`.`, "a", "😀", "\x80"}, {`(?s:.)`, "\n"}, {`\x{FFFD}`, "\ufffd", "\xc3"}, {`[q\x{FFFD}]`, "q", "\xff"},
	{`\x{D800}`, "\ufffd"}, {`[^\x00-\x{10FFFF}]`, ""}, {`\d{31}`, strings.Repeat("7", 31)},
	{`^`, ""}, {`$`, ""}, {`(?m:^)`, ""}, {`(?m:$)`, ""}, {`\b`, ""}, {`\B`, ""}, {``, ""},
}

func drawPattern(t *rapid.T, depth int) generated {
	kind := rapid.IntRange(0, 4).Draw(t, "kind")
	if depth == 0 || kind == 4 {
		atom := rapid.SampledFrom(atoms).Draw(t, "atom")
		return generated{atom[0], func(t *rapid.T) string { return rapid.SampledFrom(atom[1:]).Draw(t, "text") }}
	}
	if kind == 3 {
		sub := drawPattern(t, depth-1)
		least, more := rapid.IntRange(0, 3).Draw(t, "least"), rapid.IntRange(0, 3).Draw(t, "more")
		counts := fmt.Sprintf("{%d,%d}", least, least+more)
		if more == 3 {
			counts = fmt.Sprintf("{%d,}", least)
		}
		return generated{"(" + sub.pattern + ")" + counts, func(t *rapid.T) (text string) {
			for range rapid.IntRange(least, least+more).Draw(t, "times") {
				text += sub.text(t)
			}
			return text
		}}
	}
	subs := make([]generated, rapid.IntRange(2, 5).Draw(t, "parts"))
	patterns := make([]string, len(subs))
	for i := range subs {
		subs[i] = drawPattern(t, depth-1)
		patterns[i] = subs[i].pattern
	}
	if kind == 2 {
		return generated{"(?:" + strings.Join(patterns, "|") + ")", func(t *rapid.T) string {
			return subs[rapid.IntRange(0, len(subs)-1).Draw(t, "branch")].text(t)
		}}
	}
	return generated{strings.Join(patterns, ""), func(t *rapid.T) (text string) {
		for _, sub := range subs {
			text += sub.text(t)
		}
		return text
	}}
}

func TestResultsAreThoseOfRegexp(t *testing.T) {
	around := rapid.OneOf(rapid.Just(""), rapid.StringMatching(`[ ak7\n]{0,40}`),
		rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 9), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			g := drawPattern(t, rapid.IntRange(1, 3).Draw(t, "depth"))
			re := New(regexp.MustCompile(rapid.SampledFrom([]string{"", "(?i)", "(?U)"}).Draw(t, "flags") + g.pattern))
			for range 6 {
				text := around.Draw(t, "before") + g.text(t) + around.Draw(t, "after")
				requireSame(t, re, text)
				cut := rapid.IntRange(0, len(text)).Draw(t, "cut")
				requireSame(t, re, text[:cut]+text[min(cut+1, len(text)):])
			}
		}
	})
}

func TestEveryWordOfALongListIsFound(t *testing.T) {
	for _, count := range []int{9, 100, mostSequences, 3 * mostSequences} {
		words := make([]string, count)
		for i := range words {
			words[i] = fmt.Sprintf("%X", uint32(i+1)*0x9e3779b9)
		}
		re := New(regexp.MustCompile(strings.Join(words, "|")))
		for _, word := range words {
			if !re.mayMatch([]byte("id " + word)) {
				t.Fatalf("%s is missed among %d words", word, count)
			}
		}
	}
}

func TestASetTellsWhichPatternsMatch(t *testing.T) {
	patterns := []string{`a`, `\.\d{1,3}\.`, `::|a:[0-9:]{5}`, `(?i)b1b`, `[.1]{15}`}
	set := NewSet(patterns...)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`([abB1.:é]|[.1]{9}|a:1:1){0,30}`).Draw(t, "text")
		for i, pattern := range patterns {
			if got := set.Find([]byte(text))>>i&1 == 1; got != regexp.MustCompile(pattern).MatchString(text) {
				t.Fatalf("%s on %q: got %v", pattern, text, got)
			}
		}
	})
}

func FuzzRegexp(f *testing.F) {
	for _, c := range rare {
		f.Add(c[0], c[1])
	}
	for _, atom := range atoms {
		f.Add("^x"+atom[0]+"y$", "x"+atom[len(atom)-1]+"y")
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if re, err := regexp.Compile(pattern); err == nil {
			requireSame(t, New(re), text)
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	for _, c := range rare {
		re := New(regexp.MustCompile(c[0]))
		for _, line := range [][2]string{{"ASCII", accessLine}, {"Cyrillic", cyrillicLine}} {
			b.Run(fmt.Sprintf("%.24s/%s", c[0], line[0]), func(b *testing.B) {
				text := []byte(line[1])
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					re.Match(text)
				}
			})
		}
	}
}
