package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/e2e/harness"
)

// icebergTable is the store whose files join a table in batches. Its partitions
// lie in 1970, so each counts as complete, and is merged as soon as it has new files.
type icebergTable struct {
	*run
	seen    map[int64]snapshot  // every snapshot that the watch has found, by id
	expired map[int64]time.Time // when it missed one
}

// tableMetadata is the part of Iceberg's metadata file that the checks need.
type tableMetadata struct {
	Current   int64 `json:"current-snapshot-id"`
	Snapshots []snapshot
}

type snapshot struct {
	ID      int64 `json:"snapshot-id"`
	Millis  int64 `json:"timestamp-ms"`
	Summary struct {
		Operation string
		Rows      int       `json:"total-records,string"`
		Complete  time.Time `json:"sluice.complete-through"`
	}
}

func (m tableMetadata) find(id int64) (found snapshot, ok bool) {
	if i := slices.IndexFunc(m.Snapshots, func(s snapshot) bool { return s.ID == id }); i >= 0 {
		return m.Snapshots[i], true
	}
	return found, false
}

// Faults outlast the lock. The history outlasts a commit that they hold up, as it must.
func (i *icebergTable) settings(root string) harness.Env {
	return harness.Env{"PATH": root, "PARTITION_BY": "hour(slot)", "TABLE_LOCK_TIMEOUT": "6s", "TABLE_HISTORY": "30s"}
}

// load reads the metadata file that the metastore names.
func (i *icebergTable) load(ctx context.Context, from *lake) (m tableMetadata, err error) {
	var location *url.URL
	err = i.metastore.Try(ctx, func(c *hms.ThriftHiveMetastoreClient) error {
		table, err := c.GetTable(ctx, "default", i.tableName())
		if err == nil {
			location, err = url.Parse(table.Parameters["metadata_location"])
		}
		return err
	})
	if err != nil {
		return m, err
	}
	content, err := from.read(location.Path)
	if err == nil {
		err = json.Unmarshal(content, &m)
	}
	return m, err
}

// current returns the zero snapshot for a table that has none. It pauses first, since its callers poll.
func (i *icebergTable) current() (snapshot, error) {
	time.Sleep(tableInterval / 4)
	m, err := i.load(i.t.Context(), i.lake)
	s, _ := m.find(m.Current)
	return s, err
}

func (i *icebergTable) watch(ctx context.Context) {
	own := i.lake.another()
	defer own.close()
	i.seen, i.expired = map[int64]snapshot{}, map[int64]time.Time{}
	for ; ctx.Err() == nil; time.Sleep(tableInterval) {
		m, err := i.load(ctx, own)
		if err != nil { // the servers are often away
			continue
		}
		for id := range i.seen {
			if _, kept := m.find(id); !kept && i.expired[id].IsZero() {
				i.expired[id] = time.Now()
			}
		}
		for _, s := range m.Snapshots {
			i.seen[s.ID] = s
		}
	}
}

// hasLinesSince goes by the time through which the table says that it is complete, which judge holds against its rows.
func (i *icebergTable) hasLinesSince(since time.Time) func() error {
	return func() error {
		s, err := i.current()
		if err == nil && !s.Summary.Complete.After(since.Add(writeInterval)) {
			err = fmt.Errorf("the table is complete through %s, and not past %s", s.Summary.Complete, since.UTC())
		}
		return err
	}
}

// awaitEnd gives up on rows that do not come, so that the checker counts them.
func (i *icebergTable) awaitEnd(since time.Time) {
	for written := i.writtenBefore(time.Now()); time.Since(since) < resumeLimit; {
		if s, err := i.current(); err == nil && s.Summary.Rows >= written {
			break
		}
	}
	// A stop in the last merge would leave that staged, for the next keeper.
	var last snapshot
	var changed time.Time
	harness.Until(i.t, "the table no longer changes", func() bool {
		if s, err := i.current(); err != nil || s.ID != last.ID {
			last, changed = s, time.Now()
		}
		return time.Since(changed) > 4*tableInterval
	})
}

func (i *icebergTable) read() []dataFile {
	start := fmt.Sprintf("%dL + %d * _partition.slot_hour", directoryOf(i.began.UnixMilli()), int(period.Seconds()))
	return i.readRows("iceberg.default."+i.tableName(), "_file", start)
}

func (i *icebergTable) judge(o *outcome, _ []dataFile) {
	o.Reordered = 0 // a merge may leave out a large file that lies between two small ones
	for id, s := range i.seen {
		if due := i.writtenBefore(s.Summary.Complete); s.Summary.Rows < due {
			o.early = append(o.early, fmt.Sprintf("snapshot %d is complete through %s with %d rows of %d", id, s.Summary.Complete, s.Summary.Rows, due))
		}
		if i.inStorm(time.UnixMilli(s.Millis)) {
			if o.snapshots++; s.Summary.Operation == "replace" {
				o.merges++
			}
		}
		if i.inStorm(i.expired[id]) {
			o.expiries++
		}
	}
	o.require(o.snapshots-o.merges, "snapshot of new rows")
	o.require(o.merges, "merge")
	o.require(o.expiries, "expiry of a snapshot")
	o.require(int(o.inKeeper.Load()), "fault at a step of the keeper")
}
