package binding

import (
	"encoding/binary"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"sluice/internal/iceberg/snapshots"
	"sluice/internal/iceberg/stamp"
	"sluice/internal/rows"
	"sluice/internal/schema"
	"sluice/sinks/format"
)

const (
	maxValue = 16 << 10 // bytes of a partition's value, which manifests hold whole

	maxRemembered = 20_000 // partitions; more than a transaction has files

	// Directories are only for people, so their names are cut. Escaping makes a text up to three times as long.
	maxLevelText = 40  // of a field's name, and of its value
	maxDir       = 768 // from which no further level is added

	nullLength = 0xffff // in a tuple
)

// partitioning is a table's spec, for rows of one type.
type partitioning struct {
	table  string // its UUID
	spec   int
	root   *schema.Type
	fields []partitionField
}

type partitionField struct {
	name      string
	transform iceberg.Transform
	source    iceberg.Type // nil if the value is always null
	path      []int        // to the source, through the fields of the rows' records
}

func (s state) partitioningOf(root *schema.Type) (*partitioning, error) {
	p := &partitioning{table: s.id, spec: s.spec.ID(), root: root}
	for _, f := range s.spec.Fields() {
		field := partitionField{name: f.Name, transform: f.Transform}
		source, found := s.schema.FindTypeByID(f.SourceID())
		switch _, unknown := f.Transform.(iceberg.UnknownTransform); {
		case unknown || len(f.SourceIDs) > 1:
			return nil, fmt.Errorf("its partition field %s has the transform %s, which sluice does not know; drop or replace that field", f.Name, f.Transform)
		case f.Transform.Equals(iceberg.VoidTransform{}):
		case !found || !f.Transform.CanTransform(source):
			return nil, fmt.Errorf("its partition field %s has no column that the transform %s takes; drop or replace that field", f.Name, f.Transform)
		case f.Transform.ResultType(source).Equals(iceberg.UUIDType{}): // Java orders them as signed numbers, and other engines as bytes
			return nil, fmt.Errorf("its partition field %s holds UUIDs, for whose bounds engines would skip different files; replace that field by a bucket", f.Name)
		default:
			if field.path = pathTo(root, f.SourceID()); field.path != nil {
				field.source = source
			}
		}
		p.fields = append(p.fields, field)
	}
	return p, snapshots.Spec{PartitionSpec: s.spec, Schema: s.schema}.CheckListable()
}

// pathTo returns nil if the rows lack the column.
func pathTo(record *schema.Type, id int) []int {
	for i, f := range record.Fields {
		if f.ID == id {
			return []int{i}
		} else if below := pathTo(present(f.Type), id); below != nil {
			return append([]int{i}, below...)
		}
	}
	return nil
}

// locate returns the type of a field's source, and the row from its value on. The type is nil for null.
func (f *partitionField) locate(t *schema.Type, row []byte) (*schema.Type, []byte) {
	if f.source == nil {
		return nil, nil
	}
	for _, i := range f.path {
		for j := range i {
			row = t.Fields[j].Type.Skip(row)
		}
		if t = t.Fields[i].Type; t.Kind == schema.Nullable {
			var branch int64
			if branch, row = schema.CutLong(row); branch == t.NullBranch {
				return nil, nil
			}
			t = t.Element
		}
	}
	return t, row
}

// partitioner implements rows.Partitioner. It allocates only for a partition that is new to it.
type partitioner struct {
	*partitioning
	tuple []byte // each value after its length in two bytes
	known map[string]*rows.Partition

	last      *rows.Partition
	lastTuple []byte
}

func (p *partitioning) newPartitioner() rows.Partitioner {
	return &partitioner{partitioning: p, known: map[string]*rows.Partition{}}
}

func (p *partitioner) Of(row []byte) (*rows.Partition, error) {
	tuple := p.tuple[:0]
	for i := range p.fields {
		f, start := &p.fields[i], len(tuple)
		tuple = binary.BigEndian.AppendUint16(tuple, nullLength)
		t, value := f.locate(p.root, row)
		if t == nil {
			continue
		}
		var fits bool
		tuple, fits = appendTransformed(tuple, f.transform, t, value)
		length := len(tuple) - start - 2
		if !fits {
			return nil, fmt.Errorf("the value for the partition field %s is past the range of its transform, %s", f.name, f.transform)
		} else if length > maxValue {
			return nil, fmt.Errorf("the value for the partition field %s has %d bytes, and the limit is %d; partition by truncate or bucket", f.name, length, maxValue)
		}
		binary.BigEndian.PutUint16(tuple[start:], uint16(length))
	}
	if p.tuple = tuple; p.last != nil && slices.Equal(tuple, p.lastTuple) {
		return p.last, nil
	}
	if p.last = p.known[string(tuple)]; p.last == nil {
		if len(p.known) == maxRemembered {
			clear(p.known)
		}
		p.last = p.describe(tuple)
		p.known[string(tuple)] = p.last
	}
	p.tuple, p.lastTuple = p.lastTuple, tuple
	return p.last, nil
}

func (p *partitioning) describe(tuple []byte) *rows.Partition {
	values, dir := make([][]byte, len(p.fields)), "data/"
	for i, f := range p.fields {
		length := binary.BigEndian.Uint16(tuple)
		if tuple = tuple[2:]; length != nullLength {
			values[i], tuple = tuple[:length], tuple[length:]
		}
		if len(dir) < maxDir {
			dir += level(f.name, f.humanText(values[i]))
		}
	}
	text := stamp.Stamp{Table: p.table, Spec: p.spec, Partition: values}.Text()
	return &rows.Partition{Dir: dir, Footer: format.Metadata{Key: stamp.Key, Value: text}}
}

func (f *partitionField) humanText(value []byte) string {
	if value == nil {
		return "null"
	}
	result := f.transform.ResultType(f.source)
	literal, err := iceberg.LiteralFromBytes(result, value)
	if err != nil {
		return fmt.Sprintf("%x", value)
	} else if day, ok := literal.(iceberg.DateLiteral); ok {
		return iceberg.Date(day).ToTime().Format("2006-01-02")
	}
	return f.transform.ToHumanStrType(result, literal.Any())
}

// level returns one directory with its slash, escaped as Iceberg's own writers do. It is never hidden.
func level(name, value string) string {
	escape := func(text string) string {
		return url.QueryEscape(strings.ToValidUTF8(text[:min(len(text), maxLevelText)], ""))
	}
	text := escape(name) + "=" + escape(value) + "/"
	if text[0] == '_' || text[0] == '.' {
		text = fmt.Sprintf("%%%02X%s", text[0], text[1:])
	}
	return text
}
