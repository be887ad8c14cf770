package rows

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"sluice/internal/schema"
	"sluice/internal/schemalog"
)

const (
	// fullSchema is the length of text from which a schema gets no more columns. Every Avro file begins with that text.
	fullSchema = 1 << 20

	// tableLifetime is how long a topic's schema stays in memory without a new transaction, as after the topic is deleted.
	tableLifetime = 24 * time.Hour
)

func isFull(s schema.Schema) bool { return len(s.Text) >= fullSchema }

// table is what this process knows of one growing schema, or of one Iceberg table.
type table struct {
	growing *semaphore.Weighted // lets one goroutine read or add a version
	current atomic.Pointer[shape]
	doubted atomic.Bool // the log must be read again before current is used
	usedAt  time.Time   // guarded by tables.mu

	// The rest is for an Iceberg table.
	loadedAt atomic.Pointer[time.Time] // when the last load began
	id       atomic.Pointer[string]    // the Binding.TableID that it found; empty if the table was gone
}

// shape returns the newest known schema, or nil if the log must be read first.
func (t *table) shape() *shape {
	if t.doubted.Load() {
		return nil
	}
	return t.current.Load()
}

// tables has a mapper's tables.
type tables struct {
	mu      sync.Mutex
	byTopic map[string]*table // by "" where all topics share one
}

// versionLog has the versions of one growing schema. It is a schemalog.Log, except in a preview.
type versionLog interface {
	Latest(context.Context) (schemalog.Version, error)
	Add(context.Context, schemalog.Version) error
	String() string
}

func (m *Mapper) logOf(topic string) versionLog {
	if !m.cfg.PerTopic {
		topic = ""
	}
	log := schemalog.Of(m.cfg.Root, topic)
	if m.preview != nil {
		return m.preview.logFor(log)
	}
	return log
}

func (m *Mapper) tableOf(topic string) *table {
	all, now := &m.tables, time.Now()
	if !m.cfg.PerTopic {
		topic = ""
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	t := all.byTopic[topic]
	if t == nil {
		maps.DeleteFunc(all.byTopic, func(_ string, t *table) bool { return now.Sub(t.usedAt) > tableLifetime })
		t = &table{growing: semaphore.NewWeighted(1)}
		all.byTopic[topic] = t
	}
	t.usedAt = now
	return t
}

// Recheck has a topic's schema read again before new readers use it. A claim calls it, since
// the partition's last owner may have added columns, and the destination may have been restored.
// An Iceberg table is only loaded beside the readers, so that a catalog that is away stops nobody.
func (m *Mapper) Recheck(topic string) {
	if m.cfg.Table != nil {
		m.refresh(m.tableOf(topic), topic)
	} else if m.cfg.Content == GrowingColumns {
		m.tableOf(topic).doubted.Store(true)
	}
}

// continueGrowth begins with a schema that has grown before, or with nil.
func (m *Mapper) continueGrowth(root *schema.Type) *schema.Growth {
	g := schema.NewGrowth(root)
	g.TimeType, g.Reserved = m.cfg.TimeType, m.cfg.Reserved
	return g
}

// newGrowth is continueGrowth with the declared columns added, where they are missing.
func (m *Mapper) newGrowth(root *schema.Type) *schema.Growth {
	g := m.continueGrowth(root)
	if m.cfg.Declared.Root != nil {
		g.Declare(m.cfg.Declared.Root)
	}
	return g
}

// grow brings a table up to its log, and records the columns that addColumns adds.
func (m *Mapper) grow(ctx context.Context, topic string, addColumns func(*schema.Growth)) error {
	t, log := m.tableOf(topic), m.logOf(topic)
	if err := t.growing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.growing.Release(1)
	known := t.current.Load()
	body, err := m.record(ctx, log, func(g *schema.Growth) {
		// Files may have columns that a restored log has lost. They come back with their types.
		if known != nil && known.body.Root != nil {
			g.Declare(known.body.Root)
		}
		addColumns(g)
	})
	if err != nil && m.preview != nil {
		return fmt.Errorf("reading the schema in %s: %w", log, err)
	} else if err != nil {
		return fmt.Errorf("recording the schema in %s: %w", log, err)
	}
	if known == nil || known.body.Text != body.Text {
		if known, err = m.newShape(body); err != nil {
			return fmt.Errorf("the schema in %s %w; take that one out of RECORD_COLUMNS", log, err)
		}
		t.current.Store(known)
	}
	t.doubted.Store(false)
	return nil
}

// record returns the log's latest schema, once that has the columns. If another worker adds a version first, it begins again from that.
func (m *Mapper) record(ctx context.Context, log versionLog, addColumns func(*schema.Growth)) (schema.Schema, error) {
	for {
		latest, err := log.Latest(ctx)
		if err != nil || isFull(latest.Schema) {
			return latest.Schema, err
		}
		growth := m.newGrowth(latest.Root)
		if addColumns(growth); growth.Root() == latest.Root || len(growth.Root().Fields) == 0 {
			return latest.Schema, nil
		}
		grown, err := schemaOf(growth.Root())
		if err == nil {
			err = log.Add(ctx, schemalog.Version{Number: latest.Number + 1, Schema: grown})
		}
		if !errors.Is(err, schemalog.ErrTaken) {
			return grown, err
		}
	}
}
