package container

import (
	"bytes"
	"fmt"
	"regexp"
	"testing"
	"time"
	"unicode/utf8"
)

const (
	noon      = "2026-01-31T12:00:00"
	dockerEnd = `,"stream":"stdout","time":"` + noon + `.5Z"}`
)

// lineCases has what each line parses to, with its time counted from noon, or nothing for a line in neither format.
var lineCases = map[string]string{
	noon + ".123456789Z stdout F a  b ":                                          `123 stdout "a  b "`,
	noon + "Z stderr P a":                                                        `0 stderr "a"…`,
	noon + ".01Z stdout F ":                                                      `10 stdout ""`,
	noon + ".01Z stdout F":                                                       `10 stdout ""`,
	noon + ".01Z stdout P:x:y a":                                                 `10 stdout "a"…`,
	"2026-01-31T13:30:00.000000000+01:30 stdout F \xff\r":                        `0 stdout "\xff\r"`,
	noon + "-01:00 stdout F a":                                                   `3600000 stdout "a"`,
	`{"log":"a\n"` + dockerEnd:                                                   `500 stdout "a"`,
	`{"log":"a\n"` + dockerEnd + "\r":                                            `500 stdout "a"`,
	`{"log":"a\\n"` + dockerEnd:                                                  `500 stdout "a\\n"…`,
	`{"log":"\u003c\"\u0009é\u2028\r\n"` + dockerEnd:                             `500 stdout "<\"\té\u2028\r"`,
	`{"log":"\ud83d\ude00\/\n"` + dockerEnd:                                      `500 stdout "😀/"`,
	`{"log":"a\n","stream":"stderr","attrs":{"tag":"x"},"time":"` + noon + `Z"}`: `0 stderr "a"`,
	`{"time": "` + noon + `Z", "stream": "stdout", "log": "a"}`:                  `0 stdout "a"…`,

	"":                                "",
	noon + "Z":                        "",
	noon + " stdout F no zone":        "",
	noon + ".Z stdout F a":            "",
	noon + ",1234Z stdout F a":        "",
	noon + "Z stdin F a":              "",
	noon + "Z stdout Failed":          "",
	noon + "Z stdout X a":             "",
	"2026-02-30T12:00:00Z stdout F a": "",
	`{"log":"a\n"}`:                   "",
	`{"log":"a\`:                      "",
	`{"log":"\u00"` + dockerEnd:       "",
	`{"log":"a\n"` + dockerEnd + "{}": "",
	`{"log":"a","user":1` + dockerEnd: "",
}

func describe(line Line, ok bool) string {
	if !ok {
		return ""
	}
	text := fmt.Sprintf("%d %s %q", line.Time-time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC).UnixMilli(), StreamNames[line.Stream], line.Text)
	if line.Partial {
		text += "…"
	}
	return text
}

func parse(with func([]byte, *Line) bool, raw []byte) string {
	var line Line
	ok := with(raw, &line)
	return describe(line, ok)
}

func TestLines(t *testing.T) {
	var p Parser
	for raw, want := range lineCases {
		if got := parse(p.Parse, []byte(raw)); got != want {
			t.Errorf("%q: got %s, want %s", raw, got, want)
		}
	}
}

func TestRuntimesLinesAreParsedWithoutAllocating(t *testing.T) {
	var p Parser
	var line Line
	for _, text := range []string{noon + ".1+05:30 stdout F a", `{"log":"a\n"` + dockerEnd, `{"log":"{\"a\":\u003c"` + dockerEnd} {
		raw := []byte(text)
		if n := testing.AllocsPerRun(10, func() { p.Parse(raw, &line) }); n > 0 {
			t.Errorf("%s takes %v allocations", raw, n)
		}
	}
}

var criPattern = regexp.MustCompile(`(?s)^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)) (stdout|stderr) ([PF]) (.*)$`)

// The quick parsers must agree with the standard library's, whatever line came before.
func FuzzParse(f *testing.F) {
	for raw := range lineCases {
		f.Add([]byte(noon+"Z stdout F a"), []byte(raw))
	}
	f.Fuzz(func(t *testing.T, before, raw []byte) {
		var used, fresh Parser
		original := bytes.Clone(raw)
		parse(used.Parse, before)
		got := parse(used.Parse, raw)
		if want := parse(fresh.Parse, raw); got != want || !bytes.Equal(raw, original) {
			t.Fatalf("got %s after another line, and %s alone", got, want)
		}
		if m := criPattern.FindSubmatch(raw); m != nil {
			at, err := time.Parse(time.RFC3339Nano, string(m[1]))
			line := Line{Text: m[4], Time: at.UnixMilli(), Partial: m[3][0] == 'P'}
			if string(m[2]) == "stderr" {
				line.Stream = Stderr
			}
			if want := describe(line, err == nil); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
		// encoding/json refuses control characters and replaces bad UTF-8, which Docker never writes.
		if got != "" && raw[0] == '{' && utf8.Valid(raw) && !bytes.ContainsFunc(raw, func(r rune) bool { return r < ' ' }) {
			if want := parse(fresh.parseAnyJSON, raw); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

func TestNames(t *testing.T) {
	const id = "3f1c0b5e9a7d3f1c0b5e9a7d3f1c0b5e9a7d3f1c0b5e9a7d3f1c0b5e9a7d3f1c"
	for path, want := range map[string]Name{
		"/var/log/pods/shop_web-1_7c1e/app/0.log":                   {"shop", "web-1", "app", "/var/log/pods/shop_web-1_7c1e/app/1.log"},
		"/host/a_b_c/kube-system_etcd.n1_7c1e/side-car/9.log":       {"kube-system", "etcd.n1", "side-car", "/host/a_b_c/kube-system_etcd.n1_7c1e/side-car/10.log"},
		"/var/log/containers/web-1_shop_side-car-" + id + ".log":    {"shop", "web-1", "side-car", ""},
		"/var/lib/docker/containers/" + id + "/" + id + "-json.log": {},
		"/var/log/pods/shop_web/app/0.log":                          {},
		"/var/log/pods/shop__7c1e/app/0.log":                        {},
		"/var/log/pods/shop_web_7c1e/app/app.log":                   {},
		"/var/log/my_own_access-backup.log":                         {},
		"/0.log":                                                    {},
	} {
		if got := NameOf(path); got != want {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
}
