package rows

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/registry"
	"sluice/internal/schema"
	"sluice/internal/value"
)

// maxFetches is how many schemas one Prepare fetches, so that its first record does not wait for long.
const maxFetches = 32

// Prepare gets what a reader lacks for the first of some records of one topic. It looks ahead at
// the others, so that they need no version of their own. After an error the records must wait.
func (m *Mapper) Prepare(ctx context.Context, records []*kgo.Record) error {
	records, err := m.fetchAhead(ctx, records)
	if err != nil || !m.hasTables() {
		return err
	} else if m.cfg.Table != nil {
		return m.bind(ctx, records)
	}
	return m.grow(ctx, records[0].Topic, func(g *schema.Growth) { m.addColumnsOf(records, g) })
}

func (m *Mapper) addColumnsOf(records []*kgo.Record, g *schema.Growth) {
	parser := bodyParser{cfg: &m.cfg}
	for _, r := range records {
		_ = parser.addColumnsOf(r, g) // its reader finds the same
	}
}

// Fetch gets the registry's schema that a body names, if there is one. After an error the record must wait.
func (m *Mapper) Fetch(ctx context.Context, body []byte) error {
	if m.cfg.Registry == nil {
		return nil
	}
	return m.cfg.Registry.Fetch(ctx, body)
}

// fetchAhead returns the records, from the first on, whose schemas it has got.
func (m *Mapper) fetchAhead(ctx context.Context, records []*kgo.Record) ([]*kgo.Record, error) {
	if m.cfg.Registry == nil {
		return records, nil
	}
	fetches := 0
	for i, r := range records {
		if _, err := m.cfg.Registry.Cached(r.Value); !errors.Is(err, registry.ErrNotFetched) {
			continue
		}
		if fetches++; fetches > maxFetches {
			records = records[:i]
			break
		}
		if err := m.Fetch(ctx, r.Value); err != nil && i == 0 {
			return nil, err
		} else if err != nil { // it is reported when that record is the first
			records = records[:i]
			break
		}
	}
	return records, m.Fetch(ctx, records[0].Value) // later schemas may have pushed it out of the cache
}

// Inference finds the schema that a sink with GrowingColumns would give to some records. It records nothing.
type Inference struct {
	mapper *Mapper
	parser bodyParser
	growth *schema.Growth
}

// NewInference begins with the declared columns.
func (m *Mapper) NewInference() *Inference {
	return &Inference{m, bodyParser{cfg: &m.cfg}, m.newGrowth(nil)}
}

// Add adds a record's columns, or returns the reason why it would be a dead letter. An error is the registry's.
func (in *Inference) Add(ctx context.Context, r *kgo.Record) (reason, err error) {
	if err := in.mapper.Fetch(ctx, r.Value); err != nil {
		return nil, err
	}
	return in.parser.addColumnsOf(r, in.growth), nil
}

// Last returns the body that Add has just taken, and its time. They are valid until the next Add.
func (in *Inference) Last() (*value.Tree, schema.TimeField) { return &in.parser.tree, in.parser.time }

// Schema returns the schema so far, or ErrNoSchema.
func (in *Inference) Schema() (schema.Schema, error) { return in.mapper.withAdded(in.growth.Root()) }
