package rows

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/schema"
	"sluice/sinks/format"
)

// Tables are the Iceberg tables of a sink, as package binding implements them. They are safe for concurrent use.
type Tables interface {
	// NameOf returns the name of a topic's table.
	NameOf(topic string) string
	// PerTopic reports whether each topic has a table of its own.
	PerTopic() bool
	// Refresh is the least time between two looks for what others have changed in a table.
	Refresh() time.Duration

	// Bind loads a topic's table, creates it if it is missing, and adds the columns that it lacks.
	Bind(ctx context.Context, topic string, d Demand) (*Binding, error)
	// Inspect changes nothing. It returns what Bind would, which is good for files only if the state lacks nothing.
	Inspect(ctx context.Context, topic string, d Demand) (*Binding, TableState, error)
	// IsUnfit reports whether an error is about the table itself, and not about reaching its catalog.
	IsUnfit(err error) bool

	// ForPreview returns tables whose Bind changes only a copy in memory, as Mapper.ForPreview describes.
	ForPreview(fromStored bool) Tables
}

// Demand is what a sink's rows need of a table. With neither Declared nor Grow, they have the table's own columns.
type Demand struct {
	Declared *schema.Type // the columns of the body, or nil
	Added    *schema.Type // those that follow them, or nil
	Reserved []string     // names that Grow gives to no new column

	// Grow returns the body's columns of a table, with those that it should get. It is nil unless columns grow.
	Grow func(have *schema.Type) *schema.Type
}

// TableState is what a table lacks for a sink's rows.
type TableState struct {
	Exists         bool
	MissingColumns []string // of a table that exists
}

// Binding says how rows are written for one state of a table. It never changes.
type Binding struct {
	TableID string // differs for a table that has been created again
	Version string // is equal in two bindings that make the same rows and files

	Body, Added    *schema.Type // encode a row's two parts; either may have no fields
	Stored         *schema.Type // of whole rows
	NewPartitioner func() Partitioner
}

// Partitioner finds the partitions of rows. It is not safe for concurrent use.
type Partitioner interface {
	// Of returns the same pointer for rows of one partition. An error makes the record a dead letter.
	Of(row []byte) (*Partition, error)
}

// Partition is one partition of a table.
type Partition struct {
	Dir    string // below the table's location, with its last slash; another partition may have the same
	Footer format.Metadata
}

// checkForTable returns an error that reads on from the name of the declared schema.
func checkForTable(cfg Config) error {
	if cfg.Content != FixedColumns && cfg.Content != GrowingColumns {
		return errors.New("gives no columns, and an Iceberg table needs them")
	} else if cfg.Declared.Root == nil {
		return nil
	}
	return cfg.Declared.Root.CanBeInTable()
}

// demand returns what the sink needs of a table, with the columns of some records.
func (m *Mapper) demand(records []*kgo.Record) Demand {
	d := Demand{Declared: m.cfg.Declared.Root, Added: m.added.Root, Reserved: m.cfg.Reserved}
	if m.cfg.Content == GrowingColumns {
		d.Grow = func(have *schema.Type) *schema.Type {
			if isFull(schema.Schema{Text: have.Text()}) {
				return have
			}
			g := m.newGrowth(have)
			m.addColumnsOf(records, g)
			return g.Root()
		}
	}
	return d
}

// CheckTable says what a topic's Iceberg table lacks, or why it cannot be written. It changes nothing.
func (m *Mapper) CheckTable(ctx context.Context, topic string) (TableState, error) {
	_, state, err := m.cfg.Table.Inspect(ctx, topic, m.demand(nil))
	return state, err
}

func (m *Mapper) schemaInTable(ctx context.Context, topic string) (schema.Schema, error) {
	b, state, err := m.cfg.Table.Inspect(ctx, topic, m.demand(nil))
	if err != nil {
		return schema.Schema{}, err
	} else if len(b.Body.Fields) == 0 || !state.Exists && m.cfg.Declared.Root == nil {
		return schema.Schema{}, ErrNoSchema
	}
	return b.Stored.InAvro()
}

// bind is Prepare for an Iceberg table. It leaves the catalog alone unless the first record needs it.
func (m *Mapper) bind(ctx context.Context, records []*kgo.Record) error {
	topic := records[0].Topic
	t := m.tableOf(topic)
	isReady := func() bool {
		known, grow := t.shape(), m.demand(records[:1]).Grow
		return known != nil && (grow == nil || grow(known.body.Root) == known.body.Root)
	}
	if isReady() {
		return nil
	} else if err := t.growing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.growing.Release(1)
	if isReady() { // another partition has needed the same
		return nil
	}
	t.loadedAt.Store(new(time.Now()))
	b, err := m.cfg.Table.Bind(ctx, topic, m.demand(records))
	if err == nil {
		m.adopt(t, b)
	} else if m.cfg.Table.IsUnfit(err) {
		t.doubted.Store(true)
	}
	return err
}

// adopt gives new readers a binding. Its caller holds t.growing.
func (m *Mapper) adopt(t *table, b *Binding) {
	t.id.Store(&b.TableID)
	if known := t.current.Load(); known == nil || known.bound.Version != b.Version {
		t.current.Store(m.boundShape(b))
	}
	t.doubted.Store(false)
}

func (m *Mapper) boundShape(b *Binding) *shape {
	whole := schema.Schema{Root: b.Stored}
	return &shape{body: schema.Schema{Text: b.Body.Text(), Root: b.Body}, whole: whole, format: m.cfg.NewFormat(whole), bound: b}
}

// refresh begins to load a table that is in use, if it is time to. It never waits.
// Where the table must be changed, or is unfit, the next transaction's Prepare sees to it.
func (m *Mapper) refresh(t *table, topic string) {
	if t.shape() == nil || time.Since(*t.loadedAt.Load()) < m.cfg.Table.Refresh() || !t.growing.TryAcquire(1) {
		return
	}
	t.loadedAt.Store(new(time.Now()))
	go func() {
		defer t.growing.Release(1)
		b, state, err := m.cfg.Table.Inspect(context.Background(), topic, m.demand(nil)) // closing the catalog ends it
		switch {
		case err != nil && !m.cfg.Table.IsUnfit(err): // the keeper reports a catalog that is away
		case err != nil:
			t.doubted.Store(true)
		case !state.Exists || len(state.MissingColumns) > 0:
			t.id.Store(&b.TableID)
			t.doubted.Store(true)
		default:
			m.adopt(t, b)
		}
	}()
}

// InspectTable has Try go by a topic's Iceberg table, as it would be once it had the sink's columns.
// It loads a table once, and changes nothing. A reader that has called it must not Read.
func (r *Reader) InspectTable(ctx context.Context, topic string) error {
	m := r.mapper
	if m.cfg.Table == nil || r.shape != nil && r.topic == topic {
		return nil
	}
	b, _, err := m.cfg.Table.Inspect(ctx, topic, m.demand(nil))
	if err == nil {
		r.shape, r.topic, r.partitioner = m.boundShape(b), topic, nil
	}
	return err
}

// CheckSameTable fails if the reader's rows are known to be for an Iceberg table that is gone. No other could take their files.
func (r *Reader) CheckSameTable() error {
	if r.shape == nil || r.shape.bound == nil || *r.table.id.Load() == r.shape.bound.TableID {
		return nil
	}
	return fmt.Errorf("the table %s has been dropped since these records were taken, so they are read again", r.mapper.cfg.Table.NameOf(r.topic))
}
