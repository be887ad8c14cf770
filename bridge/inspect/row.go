package inspect

import (
	"encoding/binary"
	"encoding/json"
	"math"

	"github.com/google/uuid"

	"sluice/internal/registry/decode"
	"sluice/internal/schema"
	"sluice/internal/value"
)

// rowJSON reads back a row that a sink has encoded, so that what is shown is what a file would hold.
func rowJSON(columns *schema.Type, row []byte) json.RawMessage {
	r := rowReader{rest: row}
	r.read("", columns)
	return r.tree.AppendJSON(nil, 0)
}

// rowReader reads Avro's binary encoding, of a row that is known to be whole. A registry's
// decoder cannot do this, since an Iceberg table has types that no Avro schema can name.
type rowReader struct {
	rest []byte
	tree value.Tree
}

func (r *rowReader) long() (n int64) {
	n, r.rest = schema.CutLong(r.rest)
	return n
}

func (r *rowReader) take(size int) (taken []byte) {
	taken, r.rest = r.rest[:size], r.rest[size:]
	return taken
}

func (r *rowReader) sized() []byte { return r.take(int(r.long())) }

func (r *rowReader) read(name string, t *schema.Type) {
	switch t.Kind {
	case schema.Nullable:
		if r.long() == t.NullBranch {
			r.tree.Add(value.Node{Name: name, Kind: value.Null})
		} else {
			r.read(name, t.Element)
		}
	case schema.Record:
		defer r.tree.Close(r.tree.Open(name, value.Object))
		for _, f := range t.Fields {
			r.read(f.Name, f.Type)
		}
	case schema.Array:
		defer r.tree.Close(r.tree.Open(name, value.Array))
		r.eachItem(func() { r.read("", t.Element) })
	case schema.Map:
		defer r.tree.Close(r.tree.Open(name, value.Object))
		r.eachItem(func() { r.read(string(r.sized()), t.Element) })
	default:
		n := r.plain(t)
		n.Name = name
		r.tree.Add(n)
	}
}

func (r *rowReader) eachItem(read func()) {
	for count := r.long(); count > 0; count = r.long() {
		for range count {
			read()
		}
	}
}

func (r *rowReader) plain(t *schema.Type) value.Node {
	switch t.Kind {
	case schema.Boolean:
		return value.Node{Kind: value.Bool, Int: int64(r.take(1)[0])}
	case schema.Float:
		return value.Node{Kind: value.Float, Int: value.FloatBits(float64(math.Float32frombits(binary.LittleEndian.Uint32(r.take(4)))))}
	case schema.Double:
		return value.Node{Kind: value.Double, Int: int64(binary.LittleEndian.Uint64(r.take(8)))}
	case schema.String:
		return value.Node{Kind: value.String, Text: string(r.sized())}
	case schema.Enum:
		return value.Node{Kind: value.String, Text: t.Symbols[r.long()]}
	case schema.Bytes:
		return r.bytesNode(t, r.sized())
	case schema.Fixed:
		return r.bytesNode(t, r.take(t.Size))
	}
	return r.numberNode(t, r.long())
}

func (r *rowReader) bytesNode(t *schema.Type, content []byte) value.Node {
	switch t.Logical {
	case "uuid":
		return value.Node{Kind: value.String, Text: uuid.UUID(content).String()}
	case "decimal":
		if text, err := decode.DecimalText(&r.tree, content, t.Scale); err == nil {
			return value.Node{Kind: value.Number, Text: text}
		}
	}
	return value.Node{Kind: value.Bytes, Text: string(content)}
}

func (r *rowReader) numberNode(t *schema.Type, number int64) value.Node {
	if t.Logical == "decimal" {
		return r.bytesNode(t, binary.BigEndian.AppendUint64(nil, uint64(number)))
	}
	n, isTime := timeTypes[t.Logical]
	if n.Int = number; !isTime {
		n.Kind = value.Int
	}
	return n
}

var timeTypes = map[string]value.Node{
	"date":                   {Kind: value.Date},
	"time-millis":            {Kind: value.TimeOfDay, Unit: value.Millis},
	"time-micros":            {Kind: value.TimeOfDay, Unit: value.Micros},
	"timestamp-millis":       {Kind: value.Timestamp, Unit: value.Millis},
	"timestamp-micros":       {Kind: value.Timestamp, Unit: value.Micros},
	"timestamp-nanos":        {Kind: value.Timestamp, Unit: value.Nanos},
	"local-timestamp-millis": {Kind: value.LocalTimestamp, Unit: value.Millis},
	"local-timestamp-micros": {Kind: value.LocalTimestamp, Unit: value.Micros},
	"local-timestamp-nanos":  {Kind: value.LocalTimestamp, Unit: value.Nanos},
}
