package snapshots

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/fileio"
)

// Manifests of about one size are merged when there are mergeWidth of them, until they have mergedEntries.
// So an entry is written again at most four times, and a commit's cost does not grow with the table.
const (
	mergeWidth    = 8
	mergedEntries = mergeWidth * mergeWidth * mergeWidth * mergeWidth
)

// Draft is the next snapshot of a table's main branch, in the making. After any error it must be discarded.
type Draft struct {
	table   Table
	id      int64
	attempt uuid.UUID // in the names of its files
	files   []string  // that it has written

	inherited []iceberg.ManifestFile // of its parent, which it keeps as they are

	// Removed entries have manifests of their own, which the next snapshot leaves out.
	added, kept, removed *manifestWriter
	counts               counts
}

// NewDraft begins a snapshot that holds what the table does.
func (t Table) NewDraft(ctx context.Context) (*Draft, error) {
	manifests, err := t.Manifests(ctx, t.CurrentSnapshot())
	d := &Draft{table: t, id: 1 + rand.Int64N(math.MaxInt64), attempt: uuid.New(), counts: counts{}}
	d.inherited = slices.DeleteFunc(manifests, func(m iceberg.ManifestFile) bool { return !hasLive(m) })
	d.added, d.kept, d.removed = d.newManifestWriter(), d.newManifestWriter(), d.newManifestWriter()
	return d, err
}

// Add adds a data file.
func (d *Draft) Add(ctx context.Context, f iceberg.DataFile) error {
	d.counts.add(f)
	entry := iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &d.id, nil, nil, f)
	return d.added.write(ctx, manifestKind{f.SpecID(), iceberg.ManifestContentData}, (*iceberg.ManifestWriter).Add, entry)
}

// Remove takes the files that are chosen out of the manifests that are wanted, and leaves the other manifests as they are.
func (d *Draft) Remove(ctx context.Context, wanted func(iceberg.ManifestFile) bool, chosen func(iceberg.DataFile) bool) error {
	for _, m := range slices.Clone(d.inherited) {
		if !wanted(m) {
			continue
		}
		holdsAny := false
		err := d.table.liveIn(ctx, m, func(e iceberg.ManifestEntry) { holdsAny = holdsAny || chosen(e.DataFile()) })
		if err == nil && holdsAny {
			err = d.rewrite(ctx, m, chosen)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rewrite moves the live entries of an inherited manifest into the draft's own.
func (d *Draft) rewrite(ctx context.Context, m iceberg.ManifestFile, remove func(iceberg.DataFile) bool) error {
	d.inherited = slices.DeleteFunc(d.inherited, func(other iceberg.ManifestFile) bool { return other == m })
	return d.table.Entries(ctx, m, func(e iceberg.ManifestEntry) error {
		switch {
		case !isLive(e):
			return nil
		case remove(e.DataFile()):
			d.counts.remove(e.DataFile())
			return d.removed.write(ctx, kindOf(m), (*iceberg.ManifestWriter).Delete, e)
		}
		return d.kept.write(ctx, kindOf(m), (*iceberg.ManifestWriter).Existing, e)
	})
}

func (d *Draft) mergeManifests(ctx context.Context) error {
	if !d.table.Properties().GetBool(table.ManifestMergeEnabledKey, true) {
		return nil
	}
	type tier struct {
		manifestKind
		digits int // of the count of entries, in base mergeWidth
	}
	byTier := map[tier][]iceberg.ManifestFile{}
	for _, m := range d.inherited {
		entries := uint32(m.AddedDataFiles() + m.ExistingDataFiles())
		spec, err := d.table.Spec(int(m.PartitionSpecID()))
		if err == nil && spec.CheckListable() == nil && HoldsData(m) && entries < mergedEntries && m.Length() < manifestSize/2 {
			key := tier{kindOf(m), (bits.Len32(entries) - 1) / bits.TrailingZeros(mergeWidth)}
			byTier[key] = append(byTier[key], m)
		}
	}
	for _, manifests := range byTier {
		if len(manifests) < mergeWidth {
			continue
		}
		// A table that others have filled may have thousands, and then gets there over several commits.
		for _, m := range manifests[:min(len(manifests), mergeWidth*mergeWidth)] {
			if err := d.rewrite(ctx, m, func(iceberg.DataFile) bool { return false }); err != nil {
				return err
			}
		}
	}
	return nil
}

// Commit makes the snapshot the table's current one, and sets some properties with it. It tries once, and only if the branch has not moved.
// Notes go into the snapshot's summary. If it surely failed, it discards the draft.
func (d *Draft) Commit(ctx context.Context, to catalog.Catalog, operation table.Operation, notes, properties iceberg.Properties) (*catalog.Table, error) {
	snapshot, err := d.finish(ctx, operation, notes)
	var builder *table.MetadataBuilder
	if err == nil {
		builder, err = table.MetadataBuilderFromBase(d.table.Metadata, "")
	}
	if err != nil {
		d.Discard(ctx)
		return nil, err
	}
	committed, err := to.Commit(ctx, d.table.Table,
		[]table.Requirement{table.AssertRefSnapshotID(table.MainBranch, snapshot.ParentSnapshotID)},
		[]table.Update{
			table.NewAddSnapshotUpdate(snapshot), builder.NewRetainingSnapshotRefUpdate(table.MainBranch, d.id, table.BranchRef),
			table.NewSetPropertiesUpdate(properties),
		})
	if errors.Is(err, catalog.ErrConflict) && d.isRefused(ctx, to, snapshot.ParentSnapshotID) {
		d.Discard(ctx)
	}
	return committed, err
}

// isRefused looks for the snapshot after a conflict. A proxy that sends a commit twice gets one for the second, after the first was taken.
// Snapshots expire oldest first, so one that is missing while its parent is there never was.
func (d *Draft) isRefused(ctx context.Context, in catalog.Catalog, parent *int64) bool {
	now, err := in.Load(ctx, d.table.Ref)
	return err == nil && now.SnapshotByID(d.id) == nil && parent != nil && now.SnapshotByID(*parent) != nil
}

// finish writes the manifests and their list.
func (d *Draft) finish(ctx context.Context, operation table.Operation, notes iceberg.Properties) (*table.Snapshot, error) {
	if err := d.mergeManifests(ctx); err != nil {
		return nil, err
	}
	var manifests []iceberg.ManifestFile
	for _, w := range []*manifestWriter{d.added, d.removed, d.kept} {
		written, err := w.close(ctx)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, written...)
	}
	t, parent := d.table, d.table.CurrentSnapshot()
	s := &table.Snapshot{
		SnapshotID: d.id, SequenceNumber: t.LastSequenceNumber() + 1, SchemaID: &t.CurrentSchema().ID,
		TimestampMs: max(time.Now().UnixMilli(), t.LastUpdatedMillis()), // another writer's clock may be ahead
		Summary:     &table.Summary{Operation: operation, Properties: d.counts.summary(parent, notes)},
	}
	if parent != nil {
		s.ParentSnapshotID = &parent.SnapshotID
	}
	var list bytes.Buffer
	err := iceberg.WriteManifestList(formatVersion, &list, d.id, s.ParentSnapshotID, &s.SequenceNumber, 0, append(manifests, d.inherited...))
	if err == nil {
		s.ManifestList, err = d.writeFile(ctx, fmt.Sprintf("snap-%d-1-%s.avro", d.id, d.attempt), list.Bytes())
	}
	return s, err
}

func (d *Draft) writeFile(ctx context.Context, name string, content []byte) (url string, err error) {
	url = d.table.MetadataDir() + "/" + name
	d.files = append(d.files, url)
	return url, fileio.Write(ctx, d.table.Root.FS(), url, content)
}

// Discard deletes the files of a draft that no commit can have taken.
func (d *Draft) Discard(ctx context.Context) {
	for _, url := range d.files {
		_ = fileio.Remove(ctx, d.table.Root.FS(), url) // one that stays is an orphan, as after a crash
	}
}
