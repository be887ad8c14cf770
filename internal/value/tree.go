// Package value holds a parsed body, whatever its syntax was. A parser reads the body once into
// a Tree, from which the event's time, the path's fields and the columns are all taken.
//
// A Tree is used again for each record, and its strings point into the body where they can.
// So a parse allocates nothing, and nothing may keep a string after the next Reset.
package value

import (
	"math"
	"time"
	"unsafe"
)

// Limits of one body.
const (
	MaxDepth = 64      // of objects and arrays
	MaxNodes = 500_000 // values, objects and arrays
)

// Kind says which fields of a Node hold its value.
type Kind uint8

// The kinds.
const (
	Null    Kind = iota
	Bool         // Int is 0 or 1
	Number       // Text is a number as JSON writes it, of any size
	Int          // Int
	Float        // Node.Float, which came from 32 bits
	Double       // Node.Float
	String       // Text is UTF-8
	Untyped      // Text is UTF-8 from a log line, where 7 may be a number or a string
	Bytes        // Text is any bytes

	Date           // Int is days since 1970
	TimeOfDay      // Int is Units since midnight
	Timestamp      // Int is Units since 1970 in UTC
	LocalTimestamp // Int is Units since 1970 in no zone

	Object // its members follow it
	Array  // its items follow it

	Unreadable // Text is valid JSON that cannot be taken apart, and Node.Problem says why
)

// Unit is that of a time.
type Unit uint8

// The units.
const (
	Millis Unit = iota
	Micros
	Nanos
)

// Duration returns the length of one unit.
func (u Unit) Duration() time.Duration {
	return [...]time.Duration{time.Millisecond, time.Microsecond, time.Nanosecond}[u]
}

// Node is one value.
type Node struct {
	Name   string // of an object's member, in UTF-8
	Text   string
	Int    int64
	Inside int32 // how many nodes lie inside an Object or an Array, at any depth
	Kind   Kind
	Unit   Unit
}

// FloatBits is the Int of a Float or a Double.
func FloatBits(f float64) int64 { return int64(math.Float64bits(f)) }

// Float returns the value of a Float or a Double.
func (n *Node) Float() float64 { return math.Float64frombits(uint64(n.Int)) }

// Time returns the value of a Date, a TimeOfDay (on the first day of 1970) or either timestamp, as a time in UTC.
func (n *Node) Time() time.Time {
	switch {
	case n.Kind == Date:
		return time.Unix(n.Int*86400, 0).UTC()
	case n.Unit == Millis:
		return time.UnixMilli(n.Int).UTC()
	case n.Unit == Micros:
		return time.UnixMicro(n.Int).UTC()
	}
	return time.Unix(0, n.Int).UTC()
}

// Tree is the values of one body, in the order of the body: the top one is at index 0,
// and an object or an array comes right before what it holds. It is not safe for concurrent use.
type Tree struct {
	Nodes []Node

	// Buffer holds the texts that are not in the body as they are, such as a string without
	// its escapes. A parser only appends to it, and then calls Since.
	Buffer []byte

	used int // the most Nodes of one body since Forget
}

// Reset empties the tree for the next body.
func (t *Tree) Reset() {
	t.used = max(t.used, len(t.Nodes))
	t.Nodes, t.Buffer = t.Nodes[:0], t.Buffer[:0]
}

// Forget empties the tree, and drops its pointers into bodies and any large memory.
func (t *Tree) Forget() {
	const keptNodes, keptBytes = 4 << 10, 256 << 10
	if cap(t.Nodes) > keptNodes || cap(t.Buffer) > keptBytes {
		*t = Tree{}
	}
	t.Reset()
	clear(t.Nodes[:min(t.used, cap(t.Nodes))])
	t.used = 0
}

// Add appends a value that is neither an object nor an array.
func (t *Tree) Add(n Node) { t.Nodes = append(t.Nodes, n) }

// Put is a quicker Add, for the parsers that most records go through: the node is built in its place.
func (t *Tree) Put(name string, kind Kind, text string, number int64, unit Unit) {
	if len(t.Nodes) == cap(t.Nodes) {
		t.Nodes = append(t.Nodes, Node{})[:len(t.Nodes)]
	}
	t.Nodes = t.Nodes[:len(t.Nodes)+1]
	n := &t.Nodes[len(t.Nodes)-1]
	n.Name, n.Text, n.Int, n.Inside, n.Kind, n.Unit = name, text, number, 0, kind, unit
}

// Open appends an Object or an Array, and returns its index for Close.
func (t *Tree) Open(name string, kind Kind) int {
	t.Put(name, kind, "", 0, 0)
	return len(t.Nodes) - 1
}

// Close ends an object or an array: it holds all that was added since Open.
func (t *Tree) Close(at int) { t.Nodes[at].Inside = int32(len(t.Nodes) - at - 1) }

// Since returns what has been appended to Buffer since it had a length.
func (t *Tree) Since(length int) string { return Borrow(t.Buffer[length:]) }

// Next returns the index after a value and all inside it. So the members or items of the value at i are
//
//	for child := i + 1; child < t.Next(i); child = t.Next(child)
func (t *Tree) Next(i int) int { return i + 1 + int(t.Nodes[i].Inside) }

// Borrow returns bytes as a string without a copy. It is valid while they do not change.
func Borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// BytesOf returns a string as bytes without a copy, for reading only.
func BytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
