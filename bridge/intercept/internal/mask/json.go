package mask

import (
	"bytes"
	"encoding/json"
)

var (
	numberStarts = classOf(digitChars + "-")
	numberChars  = classOf(digitChars + "+-.eE")
	numberEnds   = classOf(",}.")
)

// jsonNumbers tells which values are numbers of JSON, whose place a word cannot take.
// They become 0 and not a string, so that the field keeps its type.
type jsonNumbers struct {
	body           []byte
	checked, valid bool // whether the body is an object or an array
	read           int
	inString       bool // at read
}

// holds takes the values in rising order.
func (j *jsonNumbers) holds(value span) bool {
	if !numberStarts[j.body[value.start]] || numberChars.end(j.body[:value.end], value.start) < value.end {
		return false
	}
	return j.isMember(value) || j.outsideStrings(value.start) && j.isDocument()
}

// isMember goes by the neighbours alone, for JSON that is inside a string or after a line's prefix.
func (j *jsonNumbers) isMember(value span) bool {
	before := bytes.TrimSuffix(j.body[:value.start], []byte(" "))
	return bytes.HasSuffix(before, []byte(`":`)) && numberEnds[at(j.body, value.end)] && digits.end(j.body, value.start) == value.end
}

func (j *jsonNumbers) outsideStrings(offset int) bool {
	for ; j.read < offset; j.read++ {
		switch j.body[j.read] {
		case '"':
			j.inString = !j.inString
		case '\\':
			j.read++
		}
	}
	return !j.inString
}

func (j *jsonNumbers) isDocument() bool {
	if !j.checked {
		document := bytes.TrimPrefix(j.body, []byte("\ufeff"))
		first := at(bytes.TrimSpace(document), 0)
		j.checked, j.valid = true, (first == '{' || first == '[') && json.Valid(document)
	}
	return j.valid
}
