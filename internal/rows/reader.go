package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/schema"
	"sluice/internal/value"
	"sluice/sinks/eventtime"
	"sluice/sinks/format"
)

const (
	keptRowBytes  = 64 << 10 // of a reader's buffer, from one batch to the next
	maxRemembered = 256      // writers' schemas that a reader knows to have all their columns
)

// ErrNewSchema means that a record needs a later schema than the reader's. A new reader, or Reset, takes that one.
var ErrNewSchema = errors.New("the schema has a new version")

// noColumns is the schema of the body before any has had a field.
var noColumns = &schema.Type{Kind: schema.Record}

// Row is a record as its format takes it. It is valid until the reader's next call.
type Row struct {
	Record     *kgo.Record   // has the body's time for eventtime.Of, and the row as its Value
	PathValues []string      // of Config.PathFields
	Format     format.Format // the same for all rows of a reader, until Reset
	Rescued    bool          // some value is in RescuedColumn
	Partition  *Partition    // nil except in an Iceberg table; one reader gives the same for all rows of a partition
}

// NewFile starts a file for this row and its like.
func (r *Row) NewFile() format.File {
	if r.Partition == nil {
		return r.Format.NewFile()
	}
	return format.NewFileWith(r.Format, r.Partition.Footer)
}

// Reader reads the records of one topic, all with one schema. It is not safe for concurrent use.
type Reader struct {
	mapper *Mapper
	body   bodyParser

	table   *table                // with GrowingColumns or an Iceberg table, from the first record on
	shape   *shape                // nil until then
	covered map[*schema.Type]bool // the writers' schemas that add no column to it

	topic       string      // of the table
	partitioner Partitioner // of the shape, in an Iceberg table

	encoder, addedEncoder schema.RowEncoder
	added                 value.Tree // the values of the columns that follow the body's

	last       Row
	record     kgo.Record
	time       eventtime.FromBody
	row        []byte
	pathValues []string
}

// NewReader returns a reader, which takes the newest schema that this process knows at its first record.
func (m *Mapper) NewReader() *Reader {
	r := &Reader{mapper: m, body: bodyParser{cfg: &m.cfg}, time: eventtime.FromBody{Context: context.Background()}}
	r.encoder.FromJSON = m.cfg.FromJSON
	switch {
	case m.cfg.Content == GrowingColumns:
		r.encoder.Mode = schema.Rescue
	case m.cfg.IgnoreUnknown:
		r.encoder.Mode = schema.IgnoreUnknown
	}
	r.Reset()
	return r
}

// Reset lets the reader take a later schema.
func (r *Reader) Reset() {
	if r.table, r.shape, r.covered, r.partitioner = nil, nil, nil, nil; !r.mapper.hasTables() {
		r.shape = r.mapper.fixed
	}
}

// Forget drops what the reader still holds of the last record's bytes. It ends a batch,
// so it is also where an Iceberg table's refresh begins.
func (r *Reader) Forget() {
	if r.table != nil && r.mapper.cfg.Table != nil {
		r.mapper.refresh(r.table, r.topic)
	}
	r.body.tree.Forget()
	r.added.Forget()
	clear(r.pathValues)
	if r.record = (kgo.Record{}); cap(r.row) > keptRowBytes {
		r.row = nil
	}
}

// Locate reads only what says where a record goes. After an error, the row has as much of that as could be read.
func (r *Reader) Locate(record *kgo.Record) (*Row, error) {
	r.record = *record
	r.last = Row{}
	r.last.Record = &r.record
	if err := r.body.parse(record); err != nil {
		return &r.last, err
	}
	err := r.body.readTime(record)
	if r.body.time.Node != 0 {
		r.time.Millis, r.record.Context = r.body.time.Time.UnixMilli(), &r.time
	}
	if len(r.mapper.cfg.PathFields) > 0 {
		var pathErr error
		r.pathValues, pathErr = r.body.pathValues(r.pathValues[:0])
		r.last.PathValues, err = r.pathValues, cmp.Or(err, pathErr)
	}
	return &r.last, err
}

// Read returns a record's row. Any error but ErrUnprepared and ErrNewSchema makes the record a dead letter.
func (r *Reader) Read(record *kgo.Record) (*Row, error) {
	row, err := r.Locate(record)
	if err != nil {
		return row, err
	}
	if r.shape == nil {
		r.table, r.topic = r.mapper.tableOf(record.Topic), record.Topic
		if r.shape = r.table.shape(); r.shape == nil {
			return row, ErrUnprepared
		}
	}
	switch err = r.encode(row, r.shape); {
	case r.table == nil:
		return row, err
	case err != nil && r.shape.bound != nil:
		if r.table.shape() != r.shape { // the table may take it by now
			err = ErrNewSchema
		}
		return row, err
	case r.mapper.cfg.Content != GrowingColumns || !r.lacksColumns():
		return row, err
	}
	if r.table.shape() != r.shape {
		return row, ErrNewSchema
	}
	return row, ErrUnprepared
}

// Try is Read that records no schema. It returns ErrUnprepared only for a registry's schema, which Mapper.Fetch gets.
// It goes by an Iceberg table only after InspectTable.
func (r *Reader) Try(record *kgo.Record) (*Row, error) {
	row, err := r.Locate(record)
	if err != nil {
		return row, err
	}
	return row, r.encode(row, cmp.Or(r.shape, r.mapper.fixed))
}

func (r *Reader) encode(row *Row, s *shape) (err error) {
	row.Format = s.format
	switch r.mapper.cfg.Content {
	case WholeRecords:
		return nil
	case JSONLines:
		err = r.encodeJSON()
	default:
		err = r.encodeColumns(s)
		row.Rescued = r.encoder.HasRescued()
	}
	if err == nil && s.bound != nil {
		if r.partitioner == nil {
			r.partitioner = s.bound.NewPartitioner()
		}
		row.Partition, err = r.partitioner.Of(r.row)
	}
	r.record.Value = r.row
	return err
}

func (r *Reader) encodeColumns(s *shape) (err error) {
	root := s.body.Root
	if root == nil {
		root = noColumns
	}
	added := r.mapper.added.Root
	if s.bound != nil {
		added = s.bound.Added
	}
	r.encoder.Time = r.body.time
	if r.row, err = r.encoder.Append(r.row[:0], root, &r.body.tree); err != nil || r.mapper.added.Root == nil {
		return err
	}
	if len(r.mapper.cfg.RecordColumns) == 0 && !r.encoder.HasRescued() && s.bound == nil {
		r.row = schema.AppendLong(r.row, added.Fields[0].Type.NullBranch) // of RescuedColumn, the only one
	} else if err = r.readAdded(); err == nil {
		r.row, err = r.addedEncoder.Append(r.row, added, &r.added)
	}
	return err
}

func (r *Reader) readAdded() error {
	t := &r.added
	t.Reset()
	defer t.Close(t.Open("", value.Object))
	if r.encoder.HasRescued() {
		t.Buffer = r.encoder.AppendRescued(t.Buffer)
		t.Add(value.Node{Name: RescuedColumn, Kind: value.String, Text: t.Since(0)})
	}
	return r.mapper.cfg.RecordColumns.addTo(t, &r.record)
}

func (r *Reader) encodeJSON() error {
	t := &r.body.tree
	for _, column := range r.mapper.cfg.RecordColumns {
		if t.Find(column.name) >= 0 {
			return fmt.Errorf("the body has a field %s, which RECORD_COLUMNS adds too; take it out of that setting", column.name)
		}
	}
	if err := r.mapper.cfg.RecordColumns.addTo(t, &r.record); err != nil {
		return err
	}
	t.Close(0)
	r.row = t.AppendJSON(r.row[:0], 0)
	return nil
}

// lacksColumns reports whether the body that has just been encoded would add a column to the reader's schema.
func (r *Reader) lacksColumns() bool {
	declared := r.body.declared
	isNewWriter := declared != nil && !r.covered[declared]
	if !isNewWriter && !r.encoder.SawUnknown() || isFull(r.shape.body) {
		return false
	}
	growth := r.mapper.continueGrowth(r.shape.body.Root)
	before := growth.Root()
	if r.body.addColumns(growth); growth.Root() != before {
		return true
	}
	if isNewWriter {
		if r.covered == nil || len(r.covered) >= maxRemembered {
			r.covered = map[*schema.Type]bool{}
		}
		r.covered[declared] = true
	}
	return false
}
