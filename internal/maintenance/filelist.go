package maintenance

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
	"sluice/sinks/storage"
)

// Receipts forget their files long before most directories expire. So the keeper copies what they say of
// each directory's files into a list of its own.

const fileListVersion = 1

type fileList struct {
	Version   int            `json:"version"`
	Directory string         `json:"directory"`
	Files     []receipt.File `json:"files"`
}

func (m *Maintainer) fileListsFolder() string { return rootdir.KeeperFolder(m.cfg.Group) + "/_files" }

func (m *Maintainer) fileListPath(p layout.Period) string {
	return fmt.Sprintf("%s/_%s/_%016x", m.fileListsFolder(), p.End.UTC().Format(time.DateOnly), receipt.DigestOf(p.Dir))
}

// readFileList returns a directory's list, and whether it has one. A damaged one counts as empty.
func (m *Maintainer) readFileList(ctx context.Context, p layout.Period) (files []receipt.File, exists bool, err error) {
	content, err := m.cfg.Root.ReadSmall(ctx, m.fileListPath(p))
	if err != nil {
		return nil, false, storage.IgnoreMissing(err)
	}
	var list fileList
	switch err := json.Unmarshal(content, &list); {
	case list.Version > fileListVersion:
		return nil, true, laterFormat(m.cfg.Root.URL(m.fileListPath(p)), list.Version)
	case err != nil:
		m.cfg.Warn(fmt.Errorf("%s is damaged, so the files of %s will expire by their names, uncounted: %w", m.cfg.Root.URL(m.fileListPath(p)), m.cfg.Root.URL(p.Dir), err))
		return nil, true, nil
	}
	return list.Files, true, nil
}

func laterFormat(url string, version int) error {
	return fmt.Errorf("%s has version %d of its format, which a later sluice wrote; upgrade this one", url, version)
}

// RecordFiles adds a directory's files, but for those that are removed, to its list. It is harmless when repeated.
func (m *Maintainer) RecordFiles(ctx context.Context, d *Directory, changes *ledger.Changes) error {
	files := d.current(changes)
	if len(files) == 0 {
		return nil
	}
	if exists, err := m.cfg.Root.Exists(ctx, d.Dir); !exists { // no expiry would ever take the list away
		return err
	}
	listed, _, err := m.readFileList(ctx, d.Period)
	if err != nil {
		return err
	}
	known, list := map[string]bool{}, fileList{fileListVersion, d.Dir, listed}
	for _, f := range listed {
		known[f.Path] = true
	}
	for _, f := range files {
		if !known[f.Path] {
			list.Files = append(list.Files, f)
		}
	}
	if len(list.Files) == len(listed) {
		return nil
	}
	content, err := json.Marshal(list)
	if err != nil {
		return err
	}
	return m.cfg.Root.WriteState(ctx, m.cfg.Group, m.fileListPath(d.Period), content)
}
