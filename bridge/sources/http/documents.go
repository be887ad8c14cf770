package http

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unsafe"

	"github.com/tidwall/gjson"
)

const jsonSpace = " \t\r\n"

// view is in place of a copy, which would double the request's memory. Nothing writes to a body.
func view(body []byte) string { return unsafe.String(unsafe.SliceData(body), len(body)) }

// nextValue cuts off the object or array that text begins with, by its brackets alone.
func nextValue(text []byte) (value, rest []byte) {
	length := len(text)
	gjson.ForEachLine(view(text), func(first gjson.Result) bool {
		length = len(first.Raw)
		return false
	})
	return text[:length], bytes.TrimLeft(text[length:], jsonSpace)
}

// checkDocuments requires one or more objects or arrays, with at most white space between them.
func checkDocuments(body []byte) error {
	for rest := bytes.TrimLeft(body, jsonSpace); ; {
		at := len(body) - len(rest)
		if len(rest) == 0 || rest[0] != '{' && rest[0] != '[' {
			return fmt.Errorf("the body is not a JSON array or object, at byte %d; for lines, send the Content-Type text/plain, or set the source's FORMAT", at)
		}
		var value []byte
		if value, rest = nextValue(rest); !json.Valid(value) {
			return fmt.Errorf("the body is not JSON: %w", syntaxError(value, at))
		}
		if len(rest) == 0 {
			return nil
		}
	}
}

// documents passes on each object of a checked body, and each element of its arrays, until yield returns false.
func documents(body []byte, yield func(document gjson.Result) bool) {
	more := true
	for rest := bytes.TrimLeft(body, jsonSpace); more && len(rest) > 0; {
		var text []byte
		text, rest = nextValue(rest)
		value := gjson.Parse(view(text))
		if !value.IsArray() {
			more = yield(value)
			continue
		}
		value.ForEach(func(_, element gjson.Result) bool {
			more = yield(element)
			return more
		})
	}
}

// eachDocument passes on the documents as they were written, but each on one line, as a text file needs them.
func eachDocument(body []byte, add func(event []byte)) (err error) {
	var text []byte
	var compact bytes.Buffer
	documents(body, func(document gjson.Result) bool {
		if text = append(text[:0], document.Raw...); !bytes.ContainsAny(text, "\r\n") {
			add(text)
			return true
		}
		compact.Reset()
		if err = json.Compact(&compact, text); err == nil {
			add(compact.Bytes())
		}
		return err == nil
	})
	return err
}

// detectJSON chooses between Flume's array and documents, for a checked body. One
// event of Flume's makes it Flume's, so that a wrong one beside it is refused, and not stored in its wrapping.
func detectJSON(body []byte) (format, error) {
	var flumes, others bool
	documents(body, func(document gjson.Result) bool {
		own, foreign := flumeFields(document)
		flumes, others = own && !foreign, others || foreign
		return !flumes
	})
	first, rest := nextValue(bytes.TrimLeft(body, jsonSpace))
	oneArray := first[0] == '[' && len(rest) == 0
	switch {
	case flumes && !oneArray:
		return "", errors.New(`Flume's events belong in one array, such as [{"headers":{"a":"b"},"body":"text"}]` + documentsAdvice) //nolint:staticcheck // a name
	case flumes || oneArray && !others:
		return flumeArray, nil
	}
	return jsonDocuments, nil
}

// flumeFields reports whether a value has any of the fields of Flume's events, and whether it has anything else.
func flumeFields(value gjson.Result) (own, foreign bool) {
	if !value.IsObject() {
		return false, true
	}
	value.ForEach(func(field, value gjson.Result) bool {
		if field.Str == "body" || field.Str == "headers" {
			own = true
		} else {
			foreign = value.Type != gjson.Null && field.Str != "charset"
		}
		return !foreign
	})
	return own, foreign
}
