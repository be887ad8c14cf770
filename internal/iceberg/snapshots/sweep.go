package snapshots

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/internal/iceberg/fileio"
	"sluice/internal/parallel"
	"sluice/sinks/storage"
)

// Sweeper deletes the files that only expired snapshots had. It remembers the manifest lists that it
// has read, so that its work is in proportion to what expires. It is not safe for concurrent use.
type Sweeper struct {
	lists     map[string][]iceberg.ManifestFile // by URL
	manifests map[string]iceberg.ManifestFile   // in those, by URL; lists mostly share them
}

func (s *Sweeper) list(ctx context.Context, t Table, snapshot *table.Snapshot) ([]iceberg.ManifestFile, error) {
	if list, known := s.lists[snapshot.ManifestList]; known {
		return list, nil
	}
	list, err := t.Manifests(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	if s.lists == nil {
		s.lists, s.manifests = map[string][]iceberg.ManifestFile{}, map[string]iceberg.ManifestFile{}
	}
	for i, m := range list {
		if shared, known := s.manifests[m.FilePath()]; known {
			list[i] = shared
		}
		s.manifests[m.FilePath()] = list[i]
	}
	s.lists[snapshot.ManifestList] = list
	return list, nil
}

// Sweep follows the commit of an expiry, and takes the table as it is after that, whatever the outcome was.
// It deletes no file that a snapshot still has, and none outside the table's location.
func (s *Sweeper) Sweep(ctx context.Context, e *Expiry, now Table) error {
	if now.TableUUID() != e.before.TableUUID() {
		return nil
	}
	expired := map[int64]bool{}
	for _, snapshot := range e.snapshots {
		if now.SnapshotByID(snapshot.SnapshotID) == nil {
			expired[snapshot.SnapshotID] = true
		}
	}
	retained := map[string]iceberg.ManifestFile{}
	for _, snapshot := range now.Snapshots() {
		list, err := s.list(ctx, now, &snapshot)
		if err := now.unlessExpired(&snapshot, err); err != nil {
			return err
		}
		for _, m := range list {
			retained[m.FilePath()] = m
		}
	}
	dataFiles, err := s.released(ctx, e.before, expired)
	if err != nil {
		return err
	}
	if len(dataFiles) > 0 {
		keep := func(e iceberg.ManifestEntry) { delete(dataFiles, fileio.Path(e.DataFile().FilePath())) }
		if err := now.referencedIn(ctx, func(snapshot *table.Snapshot) ([]iceberg.ManifestFile, error) { return s.list(ctx, now, snapshot) }, keep); err != nil {
			return err
		}
	}
	if err := now.Delete(ctx, slices.Collect(maps.Keys(dataFiles))); err != nil {
		return err
	}

	unused := statisticsFiles(e.before, expired, now)
	for _, snapshot := range e.snapshots {
		if expired[snapshot.SnapshotID] {
			unused[snapshot.ManifestList] = true
			for _, m := range s.lists[snapshot.ManifestList] {
				unused[m.FilePath()] = true
			}
		}
	}
	maps.DeleteFunc(unused, func(url string, _ bool) bool { return retained[url] != nil })
	if err := now.Delete(ctx, slices.Collect(maps.Keys(unused))); err != nil {
		return err
	}
	s.manifests = retained
	lists := map[string][]iceberg.ManifestFile{}
	for _, snapshot := range now.Snapshots() {
		lists[snapshot.ManifestList] = s.lists[snapshot.ManifestList]
	}
	s.lists = lists
	return nil
}

// released returns the paths of the files that may have gone with some snapshots: those that the snapshot
// after one of them removed, and those of a snapshot that no remaining one descends from, as after a rollback.
func (s *Sweeper) released(ctx context.Context, t Table, expired map[int64]bool) (map[string]bool, error) {
	all, parents := t.Snapshots(), map[int64]int64{}
	for _, snapshot := range all {
		if snapshot.ParentSnapshotID != nil {
			parents[snapshot.SnapshotID] = *snapshot.ParentSnapshotID
		}
	}
	continued := map[int64]bool{0: true}
	for _, snapshot := range all {
		for id := snapshot.SnapshotID; !expired[snapshot.SnapshotID] && !continued[id]; id = parents[id] {
			continued[id] = true
		}
	}
	files := map[string]bool{}
	for _, snapshot := range all {
		id := snapshot.SnapshotID
		if !expired[id] && !expired[parents[id]] {
			continue
		}
		list, err := s.list(ctx, t, &snapshot)
		for _, m := range list {
			if err != nil || m.SnapshotID() != id || m.DeletedDataFiles() == 0 && continued[id] {
				continue
			}
			err = t.Entries(ctx, m, func(e iceberg.ManifestEntry) error {
				if !isLive(e) || !continued[id] && e.Status() == iceberg.EntryStatusADDED {
					files[fileio.Path(e.DataFile().FilePath())] = true
				}
				return nil
			})
		}
		if storage.IgnoreMissing(err) != nil { // another engine may have expired the same
			return nil, err
		}
	}
	return files, nil
}

// statisticsFiles returns those that other engines have computed for the expired snapshots alone.
func statisticsFiles(before Table, expired map[int64]bool, now Table) map[string]bool {
	each := func(t Table, do func(snapshot int64, url string)) {
		for f := range t.Statistics() {
			do(f.SnapshotID, f.StatisticsPath)
		}
		for f := range t.PartitionStatistics() {
			do(f.SnapshotID, f.StatisticsPath)
		}
	}
	files := map[string]bool{}
	each(before, func(snapshot int64, url string) {
		if expired[snapshot] {
			files[url] = true
		}
	})
	each(now, func(_ int64, url string) { delete(files, url) })
	return files
}

// Delete removes those of some files that lie in the table's location, and the directories of partitions that this leaves empty.
func (t Table) Delete(ctx context.Context, urls []string) error {
	urls = slices.DeleteFunc(urls, func(url string) bool {
		_, ours := t.Below(url)
		return !ours
	})
	if err := parallel.Each(ctx, urls, func(ctx context.Context, _ int, url string) error { return fileio.Remove(ctx, t.Root.FS(), url) }); err != nil {
		return err
	}
	tried := map[string]bool{}
	for _, url := range urls {
		file, _ := t.Below(url)
		if dir := path.Dir(file); IsData(t.Dir, dir) && !tried[dir] {
			tried[dir] = true
			t.Root.RemoveEmpty(ctx, dir, DataDir(t.Dir))
		}
	}
	return nil
}
