package metastore

import (
	"context"
	"slices"

	hms "github.com/beltran/gohive/hive_metastore"
)

// growAllPartitions gives every partition the table's columns: Hive reads a partition's files by its own list of them.
//
// The metastore's cascade is not used. It would retype columns too, and is one transaction of any length.
// This reads all partitions at the first call and whenever the table's columns have changed, until it finds none to change.
// So it also finishes what a crash has cut short, or what someone has added without CASCADE.
func (c *Catalog) growAllPartitions(ctx context.Context, t *target, table *hms.Table) error {
	if len(table.PartitionKeys) == 0 || t.isWholeLines() || !t.isReadBy(table.Sd) {
		return nil
	}
	if settled, found := c.settled.Load(t.String()); found && sameFields(settled.([]*hms.FieldSchema), table.Sd.Cols) {
		return nil
	}
	c.settled.Delete(t.String())
	p := &partitions{t: t, table: table}
	var names []string
	if err := c.do(ctx, func(conn *connection) (err error) { names, err = conn.partitionNames(table); return err }); err != nil {
		return c.failed("list the partitions of", t, err)
	}
	settled := true
	for batch := range slices.Chunk(names, p.batchSize()) {
		err := c.do(ctx, func(conn *connection) (err error) {
			for range 2 { // it fails if another client changes or drops one of them at the same time
				var all []*hms.Partition
				var grew bool
				if all, err = conn.getPartitions(table, batch); err == nil {
					grew, err = p.grow(conn, all)
				}
				if settled = settled && !grew; !refused(err) {
					break
				}
			}
			return err
		})
		if err != nil {
			return c.failed("add columns to the partitions of", t, err)
		}
	}
	if settled {
		c.settled.Store(t.String(), table.Sd.Cols)
	}
	return nil
}

// grow adds the table's columns to those partitions that lack any. It leaves a partition of another format.
func (p *partitions) grow(conn *connection, all []*hms.Partition) (grew bool, err error) {
	want := columnsOf(p.table.Sd.Cols)
	var changed []*hms.Partition
	for _, partition := range all {
		if partition == nil || !p.t.isReadBy(partition.Sd) || sameFields(partition.Sd.Cols, p.table.Sd.Cols) {
			continue
		}
		if grown := withColumns(partition.Sd.Cols, want); !sameFields(grown, partition.Sd.Cols) {
			partition.Sd.Cols = grown
			changed = append(changed, partition)
		}
	}
	if len(changed) == 0 {
		return false, nil
	}
	return true, conn.alterPartitions(p.table, changed)
}
