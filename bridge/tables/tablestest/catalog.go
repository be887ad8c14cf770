package tablestest

import (
	"context"
	"errors"
	"slices"
	"sync"

	"sluice/bridge/tables"
	"sluice/internal/hivetable"
	"sluice/internal/metastore"
	"sluice/sinks/sinktest"
)

// ErrAway is the error of a MemoryCatalog that is away.
var ErrAway = errors.New("the catalog is away")

// MemoryCatalog is a tables.Catalog for quick tests. It takes every table to fit.
type MemoryCatalog struct {
	mu         sync.Mutex
	away       bool
	calls      int
	columns    map[string][]string
	partitions map[string][]string
}

// NewMemoryCatalog returns one without tables.
func NewMemoryCatalog() *MemoryCatalog {
	return &MemoryCatalog{columns: map[string][]string{}, partitions: map[string][]string{}}
}

// SetAway makes every call fail, or ends that.
func (c *MemoryCatalog) SetAway(away bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.away = away
}

// Calls counts those so far.
func (c *MemoryCatalog) Calls() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls
}

func (c *MemoryCatalog) call(do func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calls++; c.away {
		return ErrAway
	}
	do()
	return nil
}

func (c *MemoryCatalog) state(want *hivetable.Table) (s metastore.State) {
	have, exists := c.columns[want.Name]
	for _, column := range want.Columns {
		if exists && !slices.Contains(have, column.Name) {
			s.MissingColumns = append(s.MissingColumns, column.Name)
		}
	}
	s.Exists = exists
	return s
}

func (c *MemoryCatalog) lacking(want *hivetable.Table, dirs []string) []string {
	return slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return slices.Contains(c.partitions[want.Name], dir) })
}

func (c *MemoryCatalog) Inspect(_ context.Context, want *hivetable.Table) (s metastore.State, err error) {
	err = c.call(func() { s = c.state(want) })
	return s, err
}

func (c *MemoryCatalog) Ensure(_ context.Context, want *hivetable.Table) (before metastore.State, err error) {
	err = c.call(func() {
		before = c.state(want)
		for _, column := range want.Columns {
			c.columns[want.Name] = append(c.columns[want.Name], column.Name)
		}
	})
	return before, err
}

func (c *MemoryCatalog) AddPartitions(_ context.Context, want *hivetable.Table, dirs []string) (added int, err error) {
	err = c.call(func() {
		lacking := c.lacking(want, dirs)
		added, c.partitions[want.Name] = len(lacking), append(c.partitions[want.Name], lacking...)
	})
	return added, err
}

func (c *MemoryCatalog) Unregistered(_ context.Context, want *hivetable.Table, dirs []string) (lacking []string, err error) {
	err = c.call(func() { lacking = c.lacking(want, dirs) })
	return lacking, err
}

func (c *MemoryCatalog) DropPartitions(_ context.Context, want *hivetable.Table, dirs []string) (dropped int, err error) {
	err = c.call(func() {
		dropped = len(dirs) - len(c.lacking(want, dirs))
		c.partitions[want.Name] = slices.DeleteFunc(c.partitions[want.Name], func(dir string) bool { return slices.Contains(dirs, dir) })
	})
	return dropped, err
}

func (*MemoryCatalog) Close() {}

// faultyCatalog passes each call that changes something through around, as sinktest.Faulty does.
type faultyCatalog struct {
	tables.Catalog
	around func(sinktest.Call) error
}

func (c faultyCatalog) Ensure(ctx context.Context, want *hivetable.Table) (before metastore.State, err error) {
	err = c.around(sinktest.Call{Method: "Ensure", Path: want.Name, Do: func() (err error) {
		before, err = c.Catalog.Ensure(ctx, want)
		return err
	}})
	return before, err
}

func (c faultyCatalog) AddPartitions(ctx context.Context, want *hivetable.Table, dirs []string) (added int, err error) {
	err = c.around(sinktest.Call{Method: "AddPartitions", Path: want.Name, Do: func() (err error) {
		added, err = c.Catalog.AddPartitions(ctx, want, dirs)
		return err
	}})
	return added, err
}

func (c faultyCatalog) DropPartitions(ctx context.Context, want *hivetable.Table, dirs []string) (dropped int, err error) {
	err = c.around(sinktest.Call{Method: "DropPartitions", Path: want.Name, Do: func() (err error) {
		dropped, err = c.Catalog.DropPartitions(ctx, want, dirs)
		return err
	}})
	return dropped, err
}
