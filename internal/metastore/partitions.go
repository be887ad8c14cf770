package metastore

import (
	"context"
	"slices"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/internal/hivetable"
)

// Unregistered returns the directories that are not partitions of the table, and so all of them if that is missing.
// It changes nothing.
//
// Here and in AddPartitions and DropPartitions, a directory is a path below the table's location, escaped as
// sinks/layout does it, and a table that does not fit is a MisfitError. A table without keys has every directory.
func (c *Catalog) Unregistered(ctx context.Context, want *hivetable.Table, dirs []string) (missing []string, err error) {
	p, err := c.openPartitions(ctx, want)
	if err != nil {
		return nil, err
	} else if p.table == nil {
		return slices.Clone(dirs), nil
	}
	for _, batch := range p.batches(dirs) {
		var found lookup
		if err := c.do(ctx, func(conn *connection) (err error) { found, err = p.find(conn, batch); return err }); err != nil {
			return nil, c.failed("read the partitions of", p.t, err)
		}
		for _, d := range batch {
			if !p.isAt(found[d.name], d) {
				missing = append(missing, d.path)
			}
		}
	}
	return missing, nil
}

// DropPartitions drops the partitions that are at these directories, and leaves their files. A missing one, or a missing table, is no error.
func (c *Catalog) DropPartitions(ctx context.Context, want *hivetable.Table, dirs []string) (dropped int, err error) {
	p, err := c.openPartitions(ctx, want)
	if err != nil || p.table == nil {
		return 0, err
	}
	for _, batch := range p.batches(dirs) {
		err := c.do(ctx, func(conn *connection) error {
			found, err := p.find(conn, batch)
			for _, d := range batch {
				var existed bool
				if err == nil && p.isAt(found[d.name], d) {
					existed, err = p.drop(conn, d)
				}
				if existed {
					dropped++
				}
			}
			return err
		})
		if err != nil {
			return dropped, c.failed("drop a partition of", p.t, err)
		}
	}
	return dropped, nil
}

func (p *partitions) drop(conn *connection, d directory) (existed bool, err error) {
	if existed, err = conn.dropPartition(p.table, d.values); refused(err) {
		// That is how it fails if another client drops the partition at the same time.
		if found, failure := p.find(conn, []directory{d}); failure == nil && found[d.name] == nil {
			return false, nil
		}
	}
	return existed, err
}

// partitions are those of one table.
type partitions struct {
	t     *target
	table *hms.Table // nil if it is missing
}

func (c *Catalog) openPartitions(ctx context.Context, want *hivetable.Table) (*partitions, error) {
	t, err := newTarget(want)
	if err != nil {
		return nil, err
	}
	p := &partitions{t: t}
	return p, c.do(ctx, func(conn *connection) error {
		f, err := c.load(conn, t)
		if f != nil {
			p.table = f.table
		}
		return err
	})
}

// batchSize keeps a call near a megabyte, since each partition repeats the table's columns.
func (p *partitions) batchSize() int {
	size := 1000
	for _, c := range p.table.Sd.Cols {
		size += 30 + len(c.Name) + len(c.Type) + len(c.Comment)
	}
	for _, value := range p.table.Sd.SerdeInfo.Parameters {
		size += len(value)
	}
	return min(max((1<<20)/size, 1), 100)
}

// batches has each directory once.
func (p *partitions) batches(dirs []string) [][]directory {
	if len(p.table.PartitionKeys) == 0 {
		return nil
	}
	var all []directory
	seen := map[string]bool{}
	for _, dir := range dirs {
		if !seen[dir] {
			all, seen[dir] = append(all, p.t.directory(dir)), true
		}
	}
	return slices.Collect(slices.Chunk(all, p.batchSize()))
}

// lookup has partitions by their names.
type lookup map[string]*hms.Partition

func (p *partitions) index(all []*hms.Partition) lookup {
	found := lookup{}
	for _, partition := range all {
		found[partitionName(p.t.PartitionKeys, partition.Values)] = partition
	}
	return found
}

// find returns the partitions that have the directories' values, wherever they are.
func (p *partitions) find(conn *connection, dirs []directory) (lookup, error) {
	var names []string
	for _, d := range dirs {
		if d.flaw == "" {
			names = append(names, d.name)
		}
	}
	if len(names) == 0 {
		return lookup{}, nil
	}
	all, err := conn.getPartitions(p.table, names)
	if refused(err, unstorable...) { // then no partition has that name
		if len(dirs) == 1 {
			return lookup{}, nil
		}
		return p.findEach(conn, dirs)
	}
	return p.index(all), err
}

func (p *partitions) findEach(conn *connection, dirs []directory) (lookup, error) {
	found := lookup{}
	for _, d := range dirs {
		one, err := p.find(conn, []directory{d})
		if err != nil {
			return nil, err
		}
		found[d.name] = one[d.name]
	}
	return found, nil
}

// location begins as the table's does, to which the metastore has added its default file system.
func (p *partitions) location(d directory) string {
	return strings.TrimSuffix(locationOf(p.table), "/") + "/" + strings.Trim(d.path, "/")
}

func (p *partitions) isAt(partition *hms.Partition, d directory) bool {
	return d.flaw == "" && partition != nil && partition.Sd != nil && SameLocation(partition.Sd.Location, p.location(d))
}
