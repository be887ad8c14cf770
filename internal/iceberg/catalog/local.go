package catalog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"

	"github.com/apache/iceberg-go/table"

	"sluice/internal/iceberg/fileio"
	"sluice/sinks/rootdir"
)

// local keeps tables in Iceberg's file-system layout: metadata/v<N>.metadata.json, of which the greatest N counts.
//
// A commit writes two drafts, of its metadata and of the hint, then checks that N is still the greatest, and
// then links the first draft to N+1, which fails if that name is taken. The name is free again once old versions
// are deleted. So each commit first deletes the drafts of versions up to its own: a writer that has slept
// since its check finds nothing to link, and no hint to put in the place of a later one.
type local struct{ metadataFiles }

// NewLocal returns the catalog of a root on the local file system, which must have hard links.
func NewLocal(root *rootdir.Dir) Catalog { return &local{metadataFiles{root: root}} }

func (c *local) String() string { return c.root.String() }

func (c *local) Close() {}

func (c *local) Load(ctx context.Context, ref Ref) (*Table, error) {
	for vanished := ""; ; {
		folder, err := c.list(ctx, ref)
		if err != nil {
			return nil, err
		}
		if folder.latest == "" {
			return nil, folder.whyEmpty(ref)
		}
		t, err := c.read(ctx, ref, folder.url(folder.latest))
		if errors.Is(err, fs.ErrNotExist) && folder.latest != vanished { // later commits have deleted it
			vanished = folder.latest
			continue
		}
		if err == nil && folder.hintDraft() != "" {
			// A writer has died before it moved the hint, or is about to move it. Whoever may only read leaves that to the next.
			_ = c.moveHint(ctx, folder)
		}
		return t, err
	}
}

func (c *local) Create(ctx context.Context, ref Ref, d Definition) (*Table, error) {
	if t, err := c.Load(ctx, ref); !errors.Is(err, ErrNoTable) {
		return t, err
	}
	first, err := firstState(c.root, ref, d)
	if err != nil {
		return nil, err
	}
	if err := c.add(ctx, nil, first); err != nil && !errors.Is(err, ErrConflict) {
		return nil, err
	}
	return c.Load(ctx, ref)
}

func (c *local) Commit(ctx context.Context, base *Table, requirements []table.Requirement, updates []table.Update) (*Table, error) {
	next, err := nextState(base, requirements, updates)
	if err != nil {
		return nil, err
	}
	if next == base {
		return unchanged(ctx, c, base)
	}
	if err := c.add(ctx, base, next); err != nil {
		return nil, err
	}
	for _, file := range c.removeUnlogged(ctx, base, next) {
		c.remove(ctx, checksumOf(file))
	}
	return next, nil
}

// add makes next the version after base, which is nil for a new table, and sets its MetadataFile.
func (c *local) add(ctx context.Context, base, next *Table) error {
	// The name follows base's properties, so that all who commit on one base compete for one name.
	version, suffix := 1, suffixFor(next)
	if base != nil {
		previous, _ := versionOf(path.Base(base.MetadataFile))
		version, suffix = previous+1, suffixFor(base)
	}
	dir := c.folderURL(next.Ref)
	next.MetadataFile = fmt.Sprintf("%s/v%d%s", dir, version, suffix)
	stem := fmt.Sprintf("%s/%s%d-%s", dir, draftPrefix, version, rand.Text())
	draft, hint := stem+".json", stem+hintDraftSuffix

	written, err := c.write(ctx, next, draft)
	if err == nil {
		err = fileio.Write(ctx, c.root.FS(), hint, []byte(strconv.Itoa(version)))
	}
	if err == nil {
		err = c.checkBase(ctx, base, next.Ref)
	}
	if err == nil {
		err = link(next, draft)
	}
	c.remove(ctx, draft)
	if err != nil {
		c.remove(ctx, hint)
		return err
	}
	if err := c.finish(ctx, next, version); err != nil {
		return fmt.Errorf("committing %s: %w", next.MetadataFile, err)
	}
	c.cache.put(written)
	return nil
}

func (c *local) checkBase(ctx context.Context, base *Table, ref Ref) error {
	if base != nil {
		_, err := unchanged(ctx, c, base)
		return err
	}
	folder, err := c.list(ctx, ref)
	if err == nil && folder.latest != "" {
		return conflict(ref)
	}
	return err
}

// link is the commit. A rename would replace another writer's file.
func link(t *Table, draft string) error {
	err := os.Link(fileio.Path(draft), fileio.Path(t.MetadataFile))
	switch {
	case errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrNotExist):
		return conflict(t.Ref)
	case err != nil:
		return fmt.Errorf("committing to the table %s: %w; a table without a CATALOG needs a file system with hard links", t.Name, err)
	}
	dir, err := os.Open(path.Dir(fileio.Path(draft)))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// finish moves the hint to a version that has been linked. If there are later ones, it checks that they
// come from that one: other programs delete old versions without deleting our drafts.
func (c *local) finish(ctx context.Context, t *Table, version int) error {
	folder, err := c.list(ctx, t.Ref)
	if err != nil {
		return err
	}
	if folder.version == version && folder.url(folder.latest) == t.MetadataFile {
		return c.moveHint(ctx, folder)
	}
	now, err := c.Load(ctx, t.Ref)
	if err != nil {
		return err
	}
	for entry := range now.PreviousFiles() {
		if fileio.Path(entry.MetadataFile) == fileio.Path(t.MetadataFile) && entry.TimestampMs == t.LastUpdatedMillis() {
			return nil
		}
	}
	return fmt.Errorf("the table has gone on to %s, whose log does not show whether this commit counts", now.MetadataFile)
}
