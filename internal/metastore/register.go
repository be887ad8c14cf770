package metastore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/internal/hivetable"
)

// unstorable are the words with which the metastore, and the databases under it, refuse a partition's values.
var unstorable = slices.Concat(tooLong, []string{
	"not matched by whitelist pattern", "Incorrect string value", "Illegal mix of collations", "invalid byte sequence", "has no equivalent in encoding",
})

const lookalike = "the metastore takes its values for those of another partition, from which they may differ in case or in spaces at the end"

// maxFailures is how many directories may fail for unknown reasons before the rest are not tried.
const maxFailures = 3

// AddPartitions makes partitions of the directories that are none yet, and returns their number.
// With a PartitionError, it has registered all the others.
//
// Give it only directories that exist. The metastore makes a missing one, and deletes it again if the call fails.
func (c *Catalog) AddPartitions(ctx context.Context, want *hivetable.Table, dirs []string) (added int, err error) {
	p, err := c.openPartitions(ctx, want)
	if err != nil {
		return 0, err
	} else if p.table == nil {
		return 0, fmt.Errorf("the metastore at %s has no table %s to add partitions to", c, p.t)
	}
	r := registration{partitions: p, refused: map[string]string{}}
	batches := p.batches(dirs)
	for _, batch := range batches {
		if err := c.do(ctx, func(conn *connection) error { return r.register(conn, batch) }); err != nil {
			return r.added, c.failed("add partitions to", p.t, err)
		}
	}
	if len(r.failures) > 0 {
		return r.added, c.failed("add partitions to", p.t, r.failures[0])
	} else if len(r.refused) == 0 {
		return r.added, nil
	}
	refused := &PartitionError{Table: p.t.String()}
	for _, dir := range slices.Sorted(maps.Keys(r.refused)) {
		refused.add(dir, r.refused[dir])
	}
	return r.added, refused
}

// registration is one call of AddPartitions.
type registration struct {
	*partitions
	added    int
	refused  map[string]string // the reason for each directory that is refused for good
	failures []error           // of single directories, which may pass later
}

func (r *registration) register(conn *connection, batch []directory) error {
	found, err := r.find(conn, batch)
	if err != nil {
		return err
	}
	var missing []directory
	for _, d := range batch {
		if d.flaw == "" && found[d.name] == nil {
			found[d.name] = r.definition(d) // a later directory with the same values finds this one
			missing = append(missing, d)
		} else {
			r.check(d, found[d.name])
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if err = r.add(conn, missing); refused(err) {
		err = r.addEach(conn, missing)
	}
	if err != nil {
		return err
	}
	return r.followTable(conn, missing)
}

// check refuses a directory unless the partition of its values is at it.
func (r *registration) check(d directory, partition *hms.Partition) {
	switch {
	case r.isAt(partition, d):
	case partition == nil || partition.Sd == nil:
		r.refused[d.path] = cmp.Or(d.flaw, lookalike)
	default:
		r.refused[d.path] = cmp.Or(d.flaw, "the partition of its values is at "+partition.Sd.Location+"; drop that one, or change its location")
	}
}

func (r *registration) add(conn *connection, dirs []directory) error {
	var definitions []*hms.Partition
	for _, d := range dirs {
		definitions = append(definitions, r.definition(d))
	}
	added, err := conn.addPartitions(r.table, definitions)
	if r.added += len(added); err != nil || len(added) == len(dirs) {
		return err
	}
	found, err := r.find(conn, dirs) // the others existed after all
	for _, d := range dirs {
		if err == nil {
			r.check(d, found[d.name])
		}
	}
	return err
}

// addEach follows a batch that failed, for one of its directories or because another client was adding the same.
func (r *registration) addEach(conn *connection, dirs []directory) error {
	for _, d := range dirs {
		err := r.add(conn, []directory{d})
		if refused(err) && !refused(err, unstorable...) { // the other client may have been quicker again
			err = r.add(conn, []directory{d})
		}
		switch {
		case refused(err, "Expecting a partition with name"):
			r.refused[d.path] = lookalike
		case refused(err, unstorable...):
			r.refused[d.path] = "the metastore refuses it: " + err.Error()
		case refused(err) && len(r.failures) < maxFailures:
			r.failures = append(r.failures, fmt.Errorf("%.120q: %w", d.path, err))
		case err != nil:
			return err
		}
	}
	return nil
}

// followTable gives new partitions the columns that another client has added to the table meanwhile.
func (r *registration) followTable(conn *connection, dirs []directory) error {
	table, err := conn.getTable(r.t.database, r.t.name)
	if err != nil || table == nil || table.Sd == nil || sameFields(table.Sd.Cols, r.table.Sd.Cols) {
		return err
	}
	r.table.Sd.Cols = table.Sd.Cols
	found, err := r.find(conn, dirs)
	if err == nil {
		_, err = r.grow(conn, slices.Collect(maps.Values(found)))
	}
	return err
}

func (p *partitions) definition(d directory) *hms.Partition {
	sd := *p.table.Sd
	sd.Location = p.location(d)
	partition := hms.NewPartition()
	partition.DbName, partition.TableName, partition.CatName = p.table.DbName, p.table.TableName, p.table.CatName
	partition.Values, partition.Sd = d.values, &sd
	// These say that the sizes are unknown. Without them the metastore lists the directory, and engines plan by sizes that are stale with the next file.
	partition.Parameters = map[string]string{"numFiles": "-1", "totalSize": "-1", "numFilesErasureCoded": "-1"}
	return partition
}
