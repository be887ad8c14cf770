package binding

import (
	"context"
	"math"
	"time"

	"sluice/internal/iceberg/catalog"
	"sluice/internal/rows"
)

// ForPreview implements rows.Tables. What it returns is for one goroutine.
func (t *Tables) ForPreview(fromStored bool) rows.Tables {
	return &preview{t, fromStored, map[catalog.Ref]state{}}
}

// preview creates tables and adds columns to them in memory only.
type preview struct {
	*Tables
	fromStored bool
	states     map[catalog.Ref]state
}

// Refresh is never, since a table that is loaded again would lack the columns that were added here.
func (*preview) Refresh() time.Duration { return math.MaxInt64 }

func (p *preview) Bind(ctx context.Context, topic string, d rows.Demand) (b *rows.Binding, err error) {
	ref := p.cfg.TableOf(topic)
	s, known := p.states[ref]
	switch {
	case known:
	case p.fromStored:
		if s, _, err = p.loadOrPlan(ctx, ref, d); err != nil {
			return nil, err
		}
	default:
		if s, err = newState(d, p.cfg.PartitionBy); err != nil {
			return nil, unfit(ref, err)
		}
	}
	if b, s, _, err = s.bindExtended(d); err != nil {
		return nil, unfit(ref, err)
	}
	p.states[ref] = s
	return b, nil
}
