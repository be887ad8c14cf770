package schema

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/internal/value"
)

// maxValues bounds a row, since a short body can stand for many nulls and defaults.
const maxValues = 250_000

var (
	errTooMany  = fmt.Errorf("takes the record over %d values, nulls and defaults included; split the record", maxValues)
	errRepeated = errors.New("appears twice")
	errUnknown  = errors.New("is not in the schema; add it there, or set UNKNOWN_FIELDS=ignore or EVOLVE=true")
	errMissing  = errors.New("is missing; make it nullable in the schema, or give it a default")
	errRequired = errors.New("is missing or null, and the table's column is required; send a value, or make the column optional")
	errMisfit   = errors.New("fits no column") // in place of a full message, which Rescue would throw away
)

// Mode says what becomes of a value that fits no column.
type Mode uint8

// The modes.
const (
	Strict        Mode = iota // the row is refused
	IgnoreUnknown             // the same, but a field that the schema lacks is left out
	Rescue                    // it is kept for AppendRescued, and its column is null; every column must be of the kind Nullable
)

// TimeField is the field that holds a row's time, and what was read from it.
type TimeField struct {
	Node int // 0 for none
	Time time.Time
}

// RowEncoder turns parsed bodies into rows. It is not safe for concurrent use.
type RowEncoder struct {
	Mode     Mode
	FromJSON bool      // so bytes come as strings in base64
	Time     TimeField // a timestamp column takes this time, however the field spells it

	tree    *value.Tree
	out     []byte
	members []int32  // a stack: the node of each field of each open record, or 0
	keys    [][2]int // a stack: where in out the keys of each open map are
	values  int

	rescued    []int32 // nodes
	sawUnknown bool

	// An object may look both like a union's wrapper and like the union's value.
	sawAmbiguous, unwrapAmbiguous bool
}

// Append adds a body's row to rows, and keeps no reference to them. After an error they come back unchanged.
func (e *RowEncoder) Append(rows []byte, root *Type, body *value.Tree) ([]byte, error) {
	e.tree = body
	rows, err := e.row(rows, root, false)
	if err != nil && e.sawAmbiguous {
		rows, err = e.row(rows, root, true)
	}
	if err != nil {
		return rows, InBody(err)
	}
	return rows, nil
}

// InBody completes an error that reads on from "the body".
func InBody(err error) error {
	if _, ok := errors.AsType[*fieldError](err); ok {
		return fmt.Errorf("the body does not fit the schema: %w", err)
	}
	return fmt.Errorf("the body %w", err)
}

func (e *RowEncoder) row(rows []byte, root *Type, unwrapAmbiguous bool) ([]byte, error) {
	e.out, e.members, e.keys, e.rescued, e.values = rows, e.members[:0], e.keys[:0], e.rescued[:0], 0
	e.sawUnknown, e.sawAmbiguous, e.unwrapAmbiguous = false, false, unwrapAmbiguous
	err := e.value(root, 0)
	if err == nil {
		rows = e.out
	}
	e.out = nil
	return rows, err
}

func (e *RowEncoder) count(values int) error {
	if e.values += values; e.values > maxValues {
		return errTooMany
	}
	return nil
}

func (e *RowEncoder) value(t *Type, at int) error {
	switch n := &e.tree.Nodes[at]; {
	case t.Kind == Nullable && e.Mode == Rescue:
		return e.valueOrRescue(t, at)
	case t.Kind == Nullable:
		return e.union(t, at)
	case t.JSON:
		start := len(e.out)
		e.out = e.tree.AppendJSON(e.out, at)
		e.out = InsertLong(e.out, start, len(e.out)-start)
	case n.Kind == value.Object && t.Kind == Record:
		return e.record(t, at)
	case n.Kind == value.Object && t.Kind == Map:
		return e.entries(t, at)
	case n.Kind == value.Array && t.Kind == Array:
		return e.array(t, at)
	case n.Kind == value.Unreadable:
		return n.Problem()
	case e.scalar(t, at):
	case e.Mode == Rescue:
		return errMisfit
	default:
		return fmt.Errorf("is %.60q, and the schema needs %s", e.tree.AppendJSON(nil, at), t.needs())
	}
	return e.count(1)
}

// record finds all the members first, since a row has them in the schema's order.
func (e *RowEncoder) record(t *Type, at int) error {
	base := len(e.members)
	e.members = slices.Grow(e.members, len(t.Fields))[:base+len(t.Fields)]
	clear(e.members[base:])
	expected, nodes, members := 0, e.tree.Nodes[:e.tree.Next(at)], e.members[base:]
	for child := at + 1; child < len(nodes); child += 1 + int(nodes[child].Inside) {
		member := &nodes[child]
		i, known := expected, true
		if i == len(t.Fields) || t.Fields[i].Source != member.Name {
			i, known = t.index[member.Name]
		}
		switch {
		case known && members[i] == 0:
			members[i], expected = int32(child), i+1
		case e.Mode == Rescue:
			if known || member.Kind != value.Null { // without a column, null says no more than absence does
				e.rescued, e.sawUnknown = append(e.rescued, int32(child)), e.sawUnknown || !known
			}
		case known:
			return within(t.Fields[i].Name, errRepeated)
		case e.Mode == Strict:
			return within(fmt.Sprintf("%.60q", member.Name), errUnknown)
		}
	}
	if err := e.fields(t, base); err != nil {
		return err
	}
	e.members = e.members[:base]
	return nil
}

func (e *RowEncoder) array(t *Type, at int) error {
	start, n := len(e.out), 0
	for item, end := at+1, e.tree.Next(at); item < end; item = e.tree.Next(item) {
		if err := e.value(t.Element, item); err != nil {
			return within(fmt.Sprintf("[%d]", n), err)
		}
		n++
	}
	return e.endItems(t, start, n)
}

func (e *RowEncoder) entries(t *Type, at int) error {
	start, base := len(e.out), len(e.keys)
	for item, end := at+1, e.tree.Next(at); item < end; item = e.tree.Next(item) {
		key := e.tree.Nodes[item].Name
		e.out = AppendBytes(e.out, key)
		e.keys = append(e.keys, [2]int{len(e.out) - len(key), len(e.out)})
		e.values++
		if err := e.value(t.Element, item); err != nil {
			return within(fmt.Sprintf("[%.60q]", key), err)
		}
	}
	// Readers of Parquet refuse a whole file over one repeated key.
	keys := e.keys[base:]
	e.keys = e.keys[:base]
	compare := func(a, b [2]int) int { return bytes.Compare(e.out[a[0]:a[1]], e.out[b[0]:b[1]]) }
	slices.SortFunc(keys, compare)
	for i := 1; i < len(keys); i++ {
		if compare(keys[i-1], keys[i]) == 0 {
			return within(fmt.Sprintf("[%.60q]", e.out[keys[i][0]:keys[i][1]]), errRepeated)
		}
	}
	return e.endItems(t, start, len(keys))
}

func (e *RowEncoder) endItems(t *Type, start, n int) error {
	if e.out = EndItems(e.out, start, n); n > 0 {
		return nil
	}
	return e.count(t.Columns)
}
