package value

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestErrorsNameThePlace(t *testing.T) {
	for body, want := range map[string]string{
		``:                      "is empty",
		" \r\n":                 "is empty",
		`{"a":1,}`:              `at byte 8, where it has "}"`,
		`{"a":01}`:              `at byte 7, where it has "1}"`,
		`{"a":1} {"a":2}`:       "at byte 9",
		`{"a":"x`:               "ends too soon, after 7 bytes",
		"{\"a\":\"\xff\"}":      "is not UTF-8",
		"\x00\x00\x00\x00\x07x": "set PARSE=registry",
		strings.Repeat("[", 65): "nested over 64 levels",
	} {
		if err := new(Tree).ParseJSON([]byte(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", body, err, want)
		}
	}
}

func TestFind(t *testing.T) {
	var tree Tree
	if err := tree.ParseJSON([]byte(`{"ab":0,"a":{"b":1,"c.d":{"e":2}},"log.level":3,"list":[{"x":4}],"a":{"z":5}}`)); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"a.b": "1", "a.c.d.e": "2", "log.level": "3", "a.z": "5", "list.x": "", "log": "", "a.": "", "ab.c": ""} {
		got := ""
		if at := tree.Find(name); at >= 0 {
			got = tree.Nodes[at].Text
		}
		if got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestABodyOfTooManyValuesStaysWithinTheLimit(t *testing.T) {
	var tree Tree
	err := tree.ParseJSON([]byte(`{"a":1,"b":[` + strings.Repeat("0,", 2*MaxNodes) + `0]}`))
	if err != nil || len(tree.Nodes) != 3 || tree.Nodes[2].Kind != Unreadable || !strings.Contains(tree.Nodes[2].Problem().Error(), "over 500000 values") {
		t.Errorf("got %d nodes, %v", len(tree.Nodes), err)
	}
}

func decode(t *testing.T, text []byte) (v any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return v
}

// The parser takes what encoding/json takes, and a tree is written back as the same value.
func FuzzParseJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-0.5e+3,true,false,null,{}],"b":"x\n\u00e9\ud83d\ude00\/"}`, "\ufeff [ ]\r\n", `{"\ud800":1}`, `["\udc00x"]`, `1e`, `{"a" 1}`, "\"\x01\"", `"0123456789\"é"`,
	} {
		f.Add([]byte(seed))
	}
	f.Add([]byte(`{"first":"of several", "n":-1.5e3,"yes": true,"no":false,"none":null,"last":"member"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		tree := Tree{Nodes: make([]Node, 0, 16)} // with room, as one that has been used
		err := tree.ParseJSON(body)
		plain := bytes.TrimPrefix(body, []byte("\ufeff"))
		if valid := json.Valid(plain) && utf8.Valid(plain); valid != (err == nil) && (!valid || !strings.Contains(err.Error(), "nested over")) {
			t.Fatalf("%q: valid is %v, and the error is %v", body, valid, err)
		} else if err != nil {
			return
		}
		written := tree.AppendJSON(nil, 0)
		if bytes.ContainsAny(written, "\r\n") || !reflect.DeepEqual(decode(t, written), decode(t, plain)) {
			t.Fatalf("%q is written as %q", body, written)
		}
	})
}
