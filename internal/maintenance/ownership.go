package maintenance

import (
	"context"
	"path"
	"slices"
	"strings"

	"sluice/sinks/format"
	"sluice/sinks/layout"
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
	dirs           []string  // that hold any of the data files, or could hold some and have none
	foreign        int
	fileListFolder string
}

// findOwn tells the sink's files in a time directory from all others.
func (m *Maintainer) findOwn(ctx context.Context, index *Index, p layout.Period) (c contents, err error) {
	listed, hasList, err := m.readFileList(ctx, p)
	if err != nil {
		return c, err
	}
	known := map[string]receipt.File{}
	for _, f := range listed {
		known[f.Path] = f
	}
	for _, f := range index.Directory(p).Files {
		known[f.Path] = f.File
	}
	if m.claim != nil {
		for _, output := range m.changes.Outputs {
			if strings.HasPrefix(output.Path, p.Dir+"/") {
				known[output.Path] = output.File.File
			}
		}
	}
	if m.cfg.Marker != nil {
		marker, err := m.cfg.Marker(ctx, p.Dir)
		if err != nil {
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
	levels := m.names.Depth() - (strings.Count(p.Dir, "/") + 1)
	visit := func(dir string) bool {
		_, isLeaf := m.names.Directory(dir)
		if _, hasFiles := hasOwn[dir]; isLeaf && !hasFiles {
			hasOwn[dir] = true
		}
		return true
	}
	visit(p.Dir)
	err = m.cfg.Root.WalkDirectories(ctx, p.Dir, levels, visit)
	for dir, own := range hasOwn {
		if own {
			c.dirs = append(c.dirs, dir)
		}
	}
	slices.Sort(c.dirs)
	return c, err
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
