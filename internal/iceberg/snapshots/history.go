package snapshots

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"sluice/internal/iceberg/catalog"
)

// mostExpired bounds the snapshots that one commit expires.
const mostExpired = 500

// History returns for how long a table keeps its snapshots: the setting or, if that is zero, what the table says.
// It reports false for a table that forbids their expiry.
func (t Table) History(setting time.Duration) (time.Duration, bool) {
	properties := t.Properties()
	own := properties.GetInt64(table.MaxSnapshotAgeMsKey, table.MaxSnapshotAgeMsDefault)
	own = min(own, int64(100*365*24*time.Hour/time.Millisecond)) // "for ever" may be written as the greatest number
	return cmp.Or(setting, time.Duration(own)*time.Millisecond), strings.EqualFold(properties.Get(table.GCEnabledKey, "true"), "true")
}

// Expiry is some snapshots that are past a table's history.
type Expiry struct {
	before       Table
	snapshots    []table.Snapshot
	requirements []table.Requirement
	updates      []table.Update

	// Partial says that more snapshots are due than one commit takes.
	Partial bool
}

// PlanExpiry returns nil if nothing is due. Iceberg's own rules decide, so tags, branches and their retention are respected.
func (t Table) PlanExpiry(history time.Duration) (*Expiry, error) {
	tx := table.New(strings.Split(t.Name, "."), t.Metadata, t.MetadataFile, nil, nil).NewTransaction()
	if err := tx.ExpireSnapshots(table.WithOlderThan(history)); err != nil {
		return nil, err
	}
	commit, err := tx.TableCommit()
	if err != nil || len(commit.Updates) == 0 {
		return nil, err
	}
	after, err := tx.StagedTable()
	if err != nil {
		return nil, err
	}
	e := &Expiry{before: t, requirements: commit.Requirements}
	e.updates = slices.DeleteFunc(commit.Updates, func(u table.Update) bool { return u.Action() == table.UpdateRemoveSnapshots })
	e.snapshots = slices.DeleteFunc(slices.Clone(t.Snapshots()), func(s table.Snapshot) bool { return after.SnapshotByID(s.SnapshotID) != nil })
	slices.SortFunc(e.snapshots, func(a, b table.Snapshot) int { return cmp.Compare(a.SequenceNumber, b.SequenceNumber) })
	if e.Partial = len(e.snapshots) > mostExpired; e.Partial {
		e.snapshots = e.snapshots[:mostExpired]
	}
	for _, s := range e.snapshots { // one each, since older REST catalogs refuse an update that has several
		e.updates = append(e.updates, table.NewRemoveSnapshotsUpdate([]int64{s.SnapshotID}, false))
	}
	return e, nil
}

// Commit takes the snapshots out of the table. It deletes no file: a Sweeper does, once the outcome is known.
func (e *Expiry) Commit(ctx context.Context, to catalog.Catalog) (*catalog.Table, error) {
	return to.Commit(ctx, e.before.Table, e.requirements, e.updates)
}
