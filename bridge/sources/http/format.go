package http

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/sources/stream"
)

// The limits on one event's headers, within which any event fits a Kafka batch.
const (
	maxEventHeaders     = 256
	maxEventHeaderBytes = 32 << 10
)

const documentsAdvice = "; to store each JSON document whole, set the source's FORMAT to json"

// format is a value of FORMAT.
type format string

const (
	flumeArray    format = "flume"
	plainLines    format = "lines"
	jsonLines     format = "json_lines"
	jsonDocuments format = "json"
	anyJSON       format = "auto" // Flume's array or documents, as the body shows
)

func formatFor(setting, mediaType string) format {
	if setting != "auto" {
		return format(setting)
	}
	switch mediaType {
	case "text/plain":
		return plainLines
	case "application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines", "application/jsonlines", "application/json-lines":
		return jsonLines
	}
	return anyJSON
}

// check reports the first fault in a body's syntax, and returns the format to read it in.
func (f format) check(body []byte) (format, error) {
	switch f {
	case jsonLines:
		number := 0
		for line := range bytes.Lines(body) {
			number++
			if line = stream.TrimLine(line); len(bytes.TrimSpace(line)) > 0 && !json.Valid(line) {
				return f, fmt.Errorf("line %d is not JSON: %w", number, syntaxError(line, 0))
			}
		}
	case flumeArray:
		if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
			return f, errors.New(`the body is not a JSON array such as [{"headers":{"a":"b"},"body":"text"}], which the source's FORMAT asks for`)
		}
		if !json.Valid(body) {
			return f, fmt.Errorf("the body is not JSON: %w", syntaxError(body, 0))
		}
	case jsonDocuments, anyJSON:
		if err := checkDocuments(body); err != nil || f == jsonDocuments {
			return f, err
		}
		return detectJSON(body)
	}
	return f, nil
}

// syntaxError explains a text that is not JSON, which begins so many bytes into what the sender wrote.
func syntaxError(text []byte, start int) error {
	err := json.Unmarshal(text, &struct{}{})
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%w, at byte %d", err, int64(start)+syntax.Offset)
	}
	return err
}

// each passes on the events of a checked body, until one has the wrong shape.
// What add gets is valid until it returns, apart from the headers' names.
func (f format) each(body []byte, add func(event []byte, headers []kgo.RecordHeader)) (err error) {
	if f == jsonDocuments {
		return eachDocument(body, func(event []byte) { add(event, nil) })
	}
	if f != flumeArray {
		for line := range bytes.Lines(body) {
			if line = stream.TrimLine(line); f == plainLines || len(bytes.TrimSpace(line)) > 0 {
				add(line, nil)
			}
		}
		return nil
	}
	var e flumeEvent
	number := 0
	gjson.Parse(view(body)).ForEach(func(_, object gjson.Result) bool {
		number++
		if err = e.read(object); err != nil {
			err = fmt.Errorf("event %d: %w", number, err)
			return false
		}
		add(e.body, e.headers)
		return true
	})
	return err
}

// flumeEvent is an element of Flume's array. Its memory is used again for the next.
type flumeEvent struct {
	body    []byte
	headers []kgo.RecordHeader
}

func (e *flumeEvent) read(object gjson.Result) (err error) {
	if !object.IsObject() {
		return errors.New(`it is not an object such as {"headers":{"a":"b"},"body":"text"}`)
	}
	e.body, e.headers = e.body[:0], e.headers[:0]
	object.ForEach(func(field, value gjson.Result) bool {
		switch {
		case value.Type == gjson.Null || field.Str == "charset": // some clients serialize Flume's whole JSONEvent
		case field.Str == "body" && value.Type == gjson.JSON:
			err = errors.New("the body must be a string" + documentsAdvice)
		case field.Str == "body":
			e.body = append(e.body[:0], text(value)...)
		case field.Str == "headers" && !value.IsObject():
			err = errors.New("the headers must be an object")
		case field.Str == "headers":
			value.ForEach(func(name, value gjson.Result) bool {
				err = e.setHeader(name.Str, value)
				return err == nil
			})
		default:
			err = fmt.Errorf("the field %.40q would be lost, since an event has only headers and body"+documentsAdvice, field.Str)
		}
		return err == nil
	})
	return err
}

func (e *flumeEvent) setHeader(name string, value gjson.Result) error {
	i := slices.IndexFunc(e.headers, func(h kgo.RecordHeader) bool { return h.Key == name })
	switch {
	case value.Type == gjson.Null:
		return nil
	case value.Type == gjson.JSON:
		return fmt.Errorf("the header %.40q must be a string", name)
	case i < 0 && len(e.headers) == maxEventHeaders:
		return fmt.Errorf("it has over %d headers", maxEventHeaders)
	case i < 0:
		i = len(e.headers)
		e.headers = slices.Grow(e.headers, 1)[:i+1]
		if e.headers[i].Key != name { // mostly the last event's header in this place
			e.headers[i].Key = strings.Clone(name)
		}
	}
	e.headers[i].Value = append(e.headers[i].Value[:0], text(value)...)
	return nil
}

// text returns a string's content, or a number or boolean as it was written.
func text(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}
