package logline

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"sluice/internal/value"
)

// CombinedSchema is the Avro schema of what Combined makes.
const CombinedSchema = `{"type":"record","name":"Row","fields":[
{"name":"client","type":["null","string"],"default":null},
{"name":"ident","type":["null","string"],"default":null},
{"name":"user","type":["null","string"],"default":null},
{"name":"time","type":["null",{"type":"long","logicalType":"timestamp-millis"}],"default":null},
{"name":"method","type":["null","string"],"default":null},
{"name":"path","type":["null","string"],"default":null},
{"name":"protocol","type":["null","string"],"default":null},
{"name":"status","type":["null","int"],"default":null},
{"name":"bytes","type":["null","long"],"default":null},
{"name":"referer","type":["null","string"],"default":null},
{"name":"agent","type":["null","string"],"default":null},
{"name":"extra","type":["null","string"],"default":null}]}`

var errLeadingFields = errors.New("it has more fields before the time than client, ident and user, such as a virtual host or a syslog header; use PARSE=regex")

// Combined parses a line of Apache's or nginx's access log, in the combined or the common format.
// It adds the fields of CombinedSchema in their order. One that is a dash is Null, and so is one
// that the line lacks, except for extra, which is then left out: a schema need not know of it.
func Combined(tree *value.Tree, line []byte) error {
	p := accessParser{cursor: newCursor(tree, line), isPlain: bytes.IndexByte(line, '\\') < 0 && utf8.Valid(line)}
	top := tree.Open("", value.Object)
	if err := p.fields(); err != nil {
		return refuse(line, fmt.Errorf("is not an access log's line: %w", err))
	}
	tree.Close(top)
	return nil
}

type accessParser struct {
	cursor
	isPlain bool // the whole line is UTF-8 without an escape, so each field is too
}

func (p *accessParser) fields() error {
	if i := strings.IndexByte(p.text, '\n'); i >= 0 {
		return lineBreak(i)
	}
	for len(p.text) > p.at && isSpace(p.text[len(p.text)-1]) {
		p.text = p.text[:len(p.text)-1]
	}
	p.skipSpace()
	if err := p.upToRequest(); err != nil {
		return err
	}
	request, closed := p.quoted()
	if !closed {
		return p.expected("the quote that ends the request")
	}
	p.addRequest(request)
	if !p.number("status", 3) {
		return p.expected("the status")
	}
	if !p.number("bytes", 18) {
		return p.expected("the count of bytes")
	}
	p.optionalQuoted("referer")
	p.optionalQuoted("agent")
	if extra := p.rest(); extra != "" {
		p.tree.Add(value.Node{Name: "extra", Kind: value.String, Text: validText(p.tree, extra)})
	}
	return nil
}

// upToRequest reads the client, the ident, the user and the time. A visitor chooses the user's name, with spaces
// and brackets in it if they like, but a quote there is escaped. So the time is found from the quote after it.
func (p *accessParser) upToRequest() error {
	start := p.at
	for strings.HasSuffix(p.word(), ",") { // a list of proxies, from X-Forwarded-For
		p.skipSpace()
	}
	client := p.text[start:p.at]
	p.skipSpace()
	closing := strings.Index(p.rest(), `] "`)
	opening := strings.LastIndexByte(p.rest()[:max(closing, 0)], '[')
	if opening < 0 {
		return p.expected("the ident, the user, a time in brackets and a request in quotes")
	}
	ident, user, found := strings.Cut(strings.TrimSuffix(p.rest()[:opening], " "), " ")
	if !found {
		return p.expected("the ident and the user")
	}
	if ident != "-" && strings.Contains(user, " ") {
		return errLeadingFields
	}
	if user == `""` { // Apache's empty name
		user = ""
	}
	p.addText("client", client)
	p.addText("ident", ident)
	p.addText("user", user)

	millis, valid := accessTime(p.rest()[opening+1 : closing])
	if !valid {
		p.at += opening + 1
		return p.expected("a time such as 05/Mar/2026:07:08:09 +0100")
	}
	p.tree.Put("time", value.Timestamp, "", millis, value.Millis)
	p.at += closing + len(`] `)
	return nil
}

// quoted moves past a field in quotes and the space after it. A quote with no space after it is part of
// the field, as where nginx has escape=none. A field that is not closed has the rest of the line.
func (p *accessParser) quoted() (text string, closed bool) {
	p.at++
	for start := p.at; ; {
		i := closingQuote(p.rest())
		if i < 0 {
			p.at = len(p.text)
			return p.text[start:], false
		}
		if p.at += i + 1; p.at == len(p.text) || isSpace(p.peek()) {
			text = p.text[start : p.at-1]
			p.skipSpace()
			return text, true
		}
	}
}

func (p *accessParser) optionalQuoted(name string) {
	text := "-"
	if p.peek() == '"' {
		text, _ = p.quoted()
	}
	p.addText(name, text)
}

// addRequest puts the whole of a request that is not HTTP into path.
func (p *accessParser) addRequest(request string) {
	method, path, protocol := "-", request, "-"
	if first, rest, _ := strings.Cut(request, " "); isMethod(first) {
		switch last := strings.LastIndexByte(rest, ' '); {
		case last > 0 && strings.HasPrefix(rest[last+1:], "HTTP/"):
			method, path, protocol = first, rest[:last], rest[last+1:]
		case last < 0 && strings.HasPrefix(rest, "/"): // HTTP/0.9
			method, path = first, rest
		}
	}
	p.addText("method", method)
	p.addText("path", path)
	p.addText("protocol", protocol)
}

func isMethod(word string) bool {
	for i := range len(word) {
		if b := word[i]; (b|0x20)-'a' >= 26 && (i == 0 || b != '-' && b != '_') {
			return false
		}
	}
	return word != ""
}

func (p *accessParser) addText(name, text string) {
	kind := value.String
	if text == "-" {
		kind, text = value.Null, ""
	} else if !p.isPlain {
		text = unescape(p.tree, text, accessEscape)
	}
	p.tree.Put(name, kind, text, 0, 0)
}

// number moves past a number or a dash and the space after it, if one comes next.
func (p *accessParser) number(name string, maxDigits int) (found bool) {
	start := p.at
	word := p.word()
	switch n, valid := digits(word); {
	case word == "-":
		p.tree.Put(name, value.Null, "", 0, 0)
	case valid && len(word) <= maxDigits:
		p.tree.Put(name, value.Int, "", n, 0)
	default:
		p.at = start
		return false
	}
	p.skipSpace()
	return true
}

func lineBreak(at int) error {
	return fmt.Errorf("at byte %d, it has a line break; send one line in each record", at+1)
}
