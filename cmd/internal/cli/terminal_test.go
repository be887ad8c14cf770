package cli

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestControlCharactersAreEscaped(t *testing.T) {
	for _, c := range []struct{ text, escaped, inJSON string }{
		{"é 日本 \ufffd <a> \\d", "é 日本 \ufffd <a> \\d", "\"é 日本 \ufffd <a> \\\\d\""},
		{"a\r\n\tb", `a\r\n\tb`, `"a\r\n\tb"`},
		{"\x1b[2J\x00\x7f", `\x1b[2J\x00\x7f`, `"\u001b[2J\u0000\u007f"`},
		{"\u009b2J\u0085", `\u009b2J\u0085`, `"\u009b2J\u0085"`},
		{"\u202ea\u2066\u200f\u2028", `\u202ea\u2066\u200f\u2028`, `"\u202ea\u2066\u200f\u2028"`},
		{"\x9b\xff", `\x9b\xff`, `"\ufffd\ufffd"`},
	} {
		if got := Escape(c.text); got != c.escaped {
			t.Errorf("Escape(%q) = %q, want %q", c.text, got, c.escaped)
		}
		var line strings.Builder
		if err := PrintJSONLine(&line, c.text); err != nil || line.String() != c.inJSON+"\n" {
			t.Errorf("PrintJSONLine(%q) printed %q, %v; want %q", c.text, &line, err, c.inJSON)
		}
	}
}

func TestRawJSONIsEscapedToo(t *testing.T) {
	var line strings.Builder
	if err := PrintJSONLine(&line, json.RawMessage("{\"a\":\n \"\u009b\x9b\"}")); err != nil || line.String() != "{\"a\":\"\\u009b\ufffd\"}\n" {
		t.Errorf("printed %q, %v", &line, err)
	}
}

func TestPrintableReplacesWhatReordersText(t *testing.T) {
	if got := Printable("a\u202eb\x1b\n"); got != "a\ufffdb\ufffd\n" {
		t.Errorf("got %q", got)
	}
}
