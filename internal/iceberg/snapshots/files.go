// Package snapshots reads and changes the files that an Iceberg table holds: it writes a snapshot's
// manifests, merges small manifests, and expires old snapshots with the files that only they had.
//
// iceberg-go encodes every file, and applies the updates. Its own producer of snapshots is not used,
// since that holds all of a table's entries in memory, and repeats an append when it retries.
package snapshots

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/fileio"
	"sluice/sinks/rootdir"
	"sluice/sinks/storage"
)

// Table is one state of a table, with the root that its files lie below.
type Table struct {
	*catalog.Table
	Root *rootdir.Dir
}

// URL returns the name that the table has for a file below the root. It begins as the table's
// location does, since engines that look for orphans compare the two.
func (t Table) URL(file string) string {
	return strings.TrimSuffix(t.Location(), "/") + strings.TrimPrefix(t.Root.Path(file), t.Root.Path(t.Dir))
}

// Below undoes URL. It reports false for a file outside the table's location.
func (t Table) Below(url string) (file string, ok bool) {
	rest, ok := strings.CutPrefix(fileio.Path(url), t.Root.Path(t.Dir)+"/")
	return strings.TrimPrefix(t.Dir+"/"+rest, "/"), ok
}

// Manifests returns those of a snapshot, which may be nil.
func (t Table) Manifests(ctx context.Context, s *table.Snapshot) (manifests []iceberg.ManifestFile, err error) {
	if s == nil {
		return nil, nil
	}
	content, err := fileio.Read(ctx, t.Root.FS(), s.ManifestList)
	if err == nil {
		manifests, err = iceberg.ReadManifestList(bytes.NewReader(content))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the manifest list %s: %w", s.ManifestList, err)
	}
	return manifests, nil
}

// Entries calls each for the entries of a manifest, one at a time, and returns its first error.
func (t Table) Entries(ctx context.Context, m iceberg.ManifestFile, each func(iceberg.ManifestEntry) error) error {
	unreadable := func(err error) error { return fmt.Errorf("reading the manifest %s: %w", m.FilePath(), err) }
	content, err := fileio.Read(ctx, t.Root.FS(), m.FilePath())
	if err != nil {
		return unreadable(err)
	}
	reader, err := iceberg.NewManifestReader(m, bytes.NewReader(content))
	if err != nil {
		return unreadable(err)
	}
	defer reader.Close()
	for {
		entry, err := reader.ReadEntry()
		if errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return unreadable(err)
		}
		if err := each(entry); err != nil {
			return err
		}
	}
}

// Live calls each for the files that the table holds now, in those of its manifests that are wanted.
func (t Table) Live(ctx context.Context, wanted func(iceberg.ManifestFile) bool, each func(iceberg.ManifestEntry)) error {
	manifests, err := t.Manifests(ctx, t.CurrentSnapshot())
	for _, m := range manifests {
		if err == nil && hasLive(m) && wanted(m) {
			err = t.liveIn(ctx, m, each)
		}
	}
	return err
}

func (t Table) liveIn(ctx context.Context, m iceberg.ManifestFile, each func(iceberg.ManifestEntry)) error {
	return t.Entries(ctx, m, func(e iceberg.ManifestEntry) error {
		if isLive(e) {
			each(e)
		}
		return nil
	})
}

// Referenced calls each for the files of every snapshot, perhaps more than once for one. It reads all of the table's manifests.
func (t Table) Referenced(ctx context.Context, each func(iceberg.ManifestEntry)) error {
	return t.referencedIn(ctx, func(s *table.Snapshot) ([]iceberg.ManifestFile, error) { return t.Manifests(ctx, s) }, each)
}

func (t Table) referencedIn(ctx context.Context, manifestsOf func(*table.Snapshot) ([]iceberg.ManifestFile, error), each func(iceberg.ManifestEntry)) error {
	seen := map[string]bool{}
	for _, s := range t.Snapshots() {
		manifests, err := manifestsOf(&s)
		if err := t.unlessExpired(&s, err); err != nil {
			return err
		}
		for _, m := range manifests {
			if seen[m.FilePath()] || !hasLive(m) {
				continue
			}
			err := t.liveIn(ctx, m, each)
			if err := t.unlessExpired(&s, err); err != nil {
				return err
			}
			seen[m.FilePath()] = err == nil
		}
	}
	return nil
}

// unlessExpired drops the error of a missing file of a snapshot other than the current one. A table
// whose pointer has gone back lists snapshots again that had expired, and whose files are deleted.
func (t Table) unlessExpired(s *table.Snapshot, err error) error {
	if current := t.CurrentSnapshot(); current != nil && current.SnapshotID == s.SnapshotID {
		return err
	}
	return storage.IgnoreMissing(err)
}

func hasLive(m iceberg.ManifestFile) bool { return m.HasAddedFiles() || m.HasExistingFiles() }
func isLive(e iceberg.ManifestEntry) bool { return e.Status() != iceberg.EntryStatusDELETED }

// HoldsData reports whether a manifest lists data files, and not files of row-level deletes.
func HoldsData(m iceberg.ManifestFile) bool {
	return m.ManifestContent() == iceberg.ManifestContentData
}

// DataDir returns the directory below which workers publish the files of a table that lies in some directory.
func DataDir(tableDir string) string { return path.Join(tableDir, "data") }

// IsData reports whether a path lies below that.
func IsData(tableDir, file string) bool { return strings.HasPrefix(file, DataDir(tableDir)+"/") }
