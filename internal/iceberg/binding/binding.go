// Package binding fits a sink's rows to its Iceberg tables. It creates a table and adds columns to it,
// says which column each field of a body fills, and finds the partition of each row.
package binding

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/internal/backoff"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/rows"
)

const (
	maxTries   = 10 // to add columns, in one Bind
	retryPause = 20 * time.Millisecond
)

// Config describes a sink's tables.
type Config struct {
	Catalog  catalog.Catalog
	TableOf  func(topic string) catalog.Ref
	PerTopic bool // TableOf gives each topic a table of its own

	// Of a new table.
	PartitionBy PartitionBy
	Properties  iceberg.Properties

	// Refresh is the least time between two looks for what others have changed in a table.
	Refresh time.Duration

	// MayCreate, if set, is asked before a table is created. Its error makes the partition wait.
	MayCreate func(context.Context, catalog.Ref) error
	// Log, if set, is told of a table that has been created, and of columns that have been added.
	Log func(msg, table string, columns []string)
}

// Tables implements rows.Tables. It keeps nothing of a table between calls.
type Tables struct{ cfg Config }

// New does not touch the catalog.
func New(cfg Config) *Tables { return &Tables{cfg} }

// NameOf implements rows.Tables.
func (t *Tables) NameOf(topic string) string { return t.cfg.TableOf(topic).Name }

// PerTopic implements rows.Tables.
func (t *Tables) PerTopic() bool { return t.cfg.PerTopic }

// Refresh implements rows.Tables.
func (t *Tables) Refresh() time.Duration { return t.cfg.Refresh }

// IsUnfit implements rows.Tables.
func (t *Tables) IsUnfit(err error) bool {
	_, unfit := errors.AsType[*catalog.UnfitError](err)
	return unfit
}

func unfit(ref catalog.Ref, reason error) error {
	return &catalog.UnfitError{Table: ref.Name, Reason: reason.Error()}
}

// Inspect implements rows.Tables.
func (t *Tables) Inspect(ctx context.Context, topic string, d rows.Demand) (*rows.Binding, rows.TableState, error) {
	ref := t.cfg.TableOf(topic)
	s, exists, err := t.loadOrPlan(ctx, ref, d)
	if err != nil {
		return nil, rows.TableState{}, err
	}
	b, _, added, err := s.bindExtended(d)
	found := rows.TableState{Exists: exists, MissingColumns: added}
	if err != nil {
		return nil, found, unfit(ref, err)
	}
	return b, found, nil
}

// loadOrPlan returns a table as it is, or as it would be created.
func (t *Tables) loadOrPlan(ctx context.Context, ref catalog.Ref, d rows.Demand) (s state, exists bool, err error) {
	loaded, err := t.cfg.Catalog.Load(ctx, ref)
	if err == nil {
		return stateOf(loaded), true, nil
	} else if !errors.Is(err, catalog.ErrNoTable) {
		return s, false, fmt.Errorf("loading the table %s: %w", ref.Name, err)
	}
	if s, err = newState(d, t.cfg.PartitionBy); err != nil {
		err = unfit(ref, err)
	}
	return s, false, err
}

// Bind implements rows.Tables.
func (t *Tables) Bind(ctx context.Context, topic string, d rows.Demand) (*rows.Binding, error) {
	ref := t.cfg.TableOf(topic)
	var loaded *catalog.Table
	var failure error // of the last commit
	for try, unknown := 0, 0; ; try++ {
		var err error
		if loaded == nil {
			if loaded, err = t.loadOrCreate(ctx, ref, d); err != nil {
				return nil, err
			}
		}
		b, more, err := stateOf(loaded).bind(d)
		switch {
		case err != nil:
			return nil, unfit(ref, err)
		case b != nil:
			return b, nil
		case try == maxTries || unknown > 1:
			return nil, fmt.Errorf("adding the columns %.200q to the table %s: %w", fmt.Sprint(more.added), ref.Name, failure)
		}
		if loaded, failure = t.addColumns(ctx, loaded, more); failure == nil {
			failure = errors.New("the catalog took them, and the table lacks them still")
			unknown++
			continue
		} else if !errors.Is(failure, catalog.ErrConflict) {
			unknown++
		}
		if loaded = nil; !backoff.Sleep(ctx, time.Duration(try)*retryPause) {
			return nil, ctx.Err()
		}
	}
}

func (t *Tables) loadOrCreate(ctx context.Context, ref catalog.Ref, d rows.Demand) (*catalog.Table, error) {
	loaded, err := t.cfg.Catalog.Load(ctx, ref)
	if err == nil {
		return loaded, nil
	} else if !errors.Is(err, catalog.ErrNoTable) {
		return nil, fmt.Errorf("loading the table %s: %w", ref.Name, err)
	}
	s, err := newState(d, t.cfg.PartitionBy)
	if err == nil {
		_, _, err = s.bind(d)
	}
	if err != nil {
		return nil, unfit(ref, err)
	}
	if t.cfg.MayCreate != nil {
		if err := t.cfg.MayCreate(ctx, ref); err != nil {
			return nil, err
		}
	}
	if loaded, err = t.cfg.Catalog.Create(ctx, ref, catalog.Definition{Schema: s.schema, Spec: s.spec, Properties: t.cfg.Properties}); err != nil {
		return nil, fmt.Errorf("creating the table %s: %w", ref.Name, err)
	}
	t.log("created the table", ref, namesOf(loaded.CurrentSchema().Fields()))
	return loaded, nil
}

func (t *Tables) addColumns(ctx context.Context, base *catalog.Table, more *extension) (*catalog.Table, error) {
	changed, err := t.cfg.Catalog.Commit(ctx, base,
		[]table.Requirement{table.AssertCurrentSchemaID(base.CurrentSchema().ID), table.AssertLastAssignedFieldID(base.LastColumnID())},
		[]table.Update{table.NewAddSchemaUpdate(more.schema), table.NewSetCurrentSchemaUpdate(-1)}) // -1 is the one just added
	if err == nil {
		t.log("added columns to the table", base.Ref, more.added)
	}
	return changed, err
}

func (t *Tables) log(msg string, ref catalog.Ref, columns []string) {
	if t.cfg.Log != nil {
		t.cfg.Log(msg, ref.Name, columns)
	}
}
