package lines

import (
	"os"
	"slices"
	"strings"
	"testing"
)

const allPresets = Java | Python | Go

func joined(presets Presets, text string, step int) []string {
	return split(&Splitter{MaxSize: 1 << 20, MaxLines: 1000, Presets: presets}, []byte(text), step)
}

// The files hold what small programs printed under Java 17, Python 3.11 and Go 1.26, with "====" between events.
func TestRealTracesAreOneEventEach(t *testing.T) {
	for name, own := range presetNames {
		data, err := os.ReadFile("testdata/" + name + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		for trace := range strings.SplitSeq(strings.TrimSuffix(string(data), "\n"), "\n====\n") {
			text, want := trace+"\nGET /\n  indented\n", []string{trace, "GET /", "  indented"}
			for _, presets := range []Presets{own, allPresets} {
				for _, text := range []string{text, strings.ReplaceAll(text, "\n", "\r\n")} {
					if got := joined(presets, text, 100); !slices.Equal(got, want) {
						t.Errorf("%s, presets %b: got %q, want %q", name, presets, got, want)
					}
				}
			}
			if got := joined(allPresets&^own, trace+"\n", len(trace)); len(got) != strings.Count(trace, "\n")+1 {
				t.Errorf("the other presets join lines of %s: %q", name, got)
			}
		}
	}
}

func TestWherePresetsEndAnEvent(t *testing.T) {
	const traceback = "Traceback (most recent call last):\n  File \"a\", line 1\nKeyError: 1"
	for name, want := range map[string][]string{
		"ordinary lines":     {"a", "", " b", "\tc", "at home (now)", "  at last", "main.run()", "rax 0x1", "goroutine 1 ended", "example.com: Error", "KeyError: 1"},
		"two of Java":        {"a.BException\n\tat a.B.c(B.java)", "a.BException: x\n  Detail: y\n\t... 3 common frames omitted", "next"},
		"two of Python":      {traceback, traceback, "KeyError: 2"},
		"two of Go":          {"panic: a\n\ngoroutine 1 [running]:\nmain.main()\n\ta.go:1", "panic: b", "exit status 2"},
		"an uncaught one":    {"serving", "Exception in thread \"main\" a.BError\n\tat a.B.c(B.java)"},
		"a panic":            {"serving", "panic: a"},
		"after a blank line": {"failed", "", "a.BException\n\tat a.B.c(B.java)"},
	} {
		if got := joined(allPresets, strings.Join(want, "\n")+"\n", 1); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
