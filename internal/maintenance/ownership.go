package maintenance

import (
	"context"
	"path"
	"slices"
	"strings"

	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

// ownFile is a file that expires.
type ownFile struct {
	receipt.File
	uncounted bool
	state     bool // a marker or a list of files, which holds no records
}

// contents is what a time directory holds.
type contents struct {
	files          []ownFile // the marker first, and the list of files last
	dirs           []string  // that hold any of the data files, or are empty
	foreign        int
	fileListFolder string
}

// findOwn tells the sink's files in a time directory from all others.
func (m *Maintainer) findOwn(ctx context.Context, index *Index, changes *ledger.Changes, p layout.Period) (c contents, err error) {
	listed, hasList, err := m.readFileList(ctx, p)
	if err != nil {
		return c, err
	}
	known := map[string]receipt.File{}
	for _, f := range slices.Concat(listed, index.Directory(p).current(changes)) {
		known[f.Path] = f
	}
	var marker string
	if m.cfg.Marker != nil {
		if marker, err = m.cfg.Marker(ctx, p.Dir); err != nil {
			return c, err
		} else if marker != "" {
			c.files = append(c.files, ownFile{File: receipt.File{Path: marker}, state: true})
		}
	}
	hasOwn := map[string]bool{} // by each directory that has any file
	err = m.cfg.Root.Walk(ctx, p.Dir, true, func(file string, size int64) error {
		f, named := known[file]
		own, isOwn := ownFile{File: f}, named && f.Size == size
		if !named {
			own, isOwn = m.recognize(index, file, size)
		}
		if hasOwn[path.Dir(file)] = hasOwn[path.Dir(file)] || isOwn; isOwn {
			c.files = append(c.files, own)
		} else {
			c.foreign++
		}
		return nil
	})
	if err != nil {
		return c, err
	}
	if hasList {
		c.files, c.fileListFolder = append(c.files, ownFile{File: receipt.File{Path: m.fileListPath(p)}, state: true}), path.Dir(m.fileListPath(p))
	}
	for dir, own := range hasOwn {
		if own {
			c.dirs = append(c.dirs, dir)
		}
	}
	return c, m.addEmpty(ctx, index, p, hasOwn, marker, &c)
}

// addEmpty adds the data directories of the sink's topics that hold nothing, or just the marker.
// An expiry that was cut short leaves them, and so does the metastore when a keeper that slept registers one late.
func (m *Maintainer) addEmpty(ctx context.Context, index *Index, p layout.Period, hasFiles map[string]bool, marker string, c *contents) error {
	dirs := []string{p.Dir}
	err := m.cfg.Root.WalkDirectories(ctx, p.Dir, m.names.Depth()-strings.Count(p.Dir, "/")-1, func(dir string) bool {
		dirs = append(dirs, dir)
		return true
	})
	for _, dir := range dirs {
		topic, isDataDir := m.names.Directory(dir)
		_, isOurTopic := index.unnamed[topic]
		if _, used := hasFiles[dir]; used || !isDataDir || topic != "" && !isOurTopic {
			continue
		}
		entries, err := m.cfg.Root.List(ctx, dir)
		if err != nil {
			return err
		} else if len(entries) == 0 || path.Dir(marker) == dir {
			c.dirs = append(c.dirs, dir)
		} else {
			c.foreign += len(entries)
		}
	}
	return err
}

// recognize decides on a file that no receipt and no list names. It is the sink's if it has the very name of one
// of the sink's files, and either is merged or holds offsets of receipts that have forgotten their files.
func (m *Maintainer) recognize(index *Index, file string, size int64) (ownFile, bool) {
	extension := format.ExtensionOf(file)
	if extension == "" {
		return ownFile{}, false
	}
	stem, isWorkers := layout.ParseStem(file)
	merged, _ := layout.ParseMergedStem(file)
	for topic, unnamed := range index.unnamed {
		switch {
		case !m.names.IsFileOf(file, topic, extension):
		case !isWorkers:
			return ownFile{File: receipt.File{Path: file, Size: size, Records: merged.Records}}, true
		case slices.ContainsFunc(unnamed, func(r offsetRange) bool {
			return r.partition == stem.Partition && r.from <= stem.First && stem.Last < r.to
		}):
			return ownFile{File: receipt.File{Path: file, Size: size}, uncounted: true}, true
		}
	}
	return ownFile{}, false
}

func (e *Expired) add(files []ownFile) {
	for _, f := range files {
		switch {
		case f.state:
			continue
		case f.uncounted:
			e.Uncounted++
		case f.Dead:
			e.Dead += f.Records
		default:
			e.Records += f.Records
		}
		e.Files, e.Bytes = e.Files+1, e.Bytes+f.Size
	}
}
