package audit

import (
	"context"
	"maps"
	"path"
	"slices"

	"sluice/bridge/outputs"
	"sluice/internal/parallel"
	"sluice/sinks"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/rootdir"
)

// namedFile is a file that a receipt names, with the ledger that it is in.
type namedFile struct {
	rootdir.File
	ledger ledger.ID
	end    sinks.Position // of its receipt, where that is needed
}

// offsets returns the offsets that a file's name gives. Where the ledger does not know its topic, as a replay's does not, the name stands for it.
func (f namedFile) offsets() *Range {
	stem, ok := layout.ParseStem(f.Path)
	if !ok {
		return nil
	}
	if f.ledger.Topic == "" {
		f.ledger.Topic = stem.Lead
	}
	return &Range{f.ledger.Topic, stem.Partition, stem.First, stem.Last}
}

// namedFiles returns those in the receipts that have been read of a sink, within the time range.
func (v *verification) namedFiles(sink outputs.FileSink) []namedFile {
	var files []namedFile
	for _, l := range v.ledgers[sink.Name] {
		for _, e := range entries(l.Receipts, "", "") {
			if e.in(v.opts.Window) {
				for _, f := range l.Files(e.Receipt) {
					files = append(files, namedFile{f, l.ID, e.End()})
				}
			}
		}
	}
	return files
}

// checkFiles compares a sink's receipts with what its directories hold.
func (v *verification) checkFiles(ctx context.Context, sink outputs.FileSink, changes *ledger.Changes) error {
	root, files := sink.Root, v.namedFiles(sink)
	if v.opts.Window.whole() { // also those whose inputs no receipt names any more
		for _, output := range changes.Outputs {
			files = append(files, namedFile{File: output.File})
		}
	}
	files = holders(files, changes)
	v.opts.Progress.AllFiles.Add(int64(len(files)))
	v.report.Files += len(files)
	found, inputFolders, err := v.listFiles(ctx, root, files)
	if err == nil {
		err = v.checkNamed(ctx, sink, files, found)
	}
	if err == nil {
		err = v.checkStranded(ctx, root, inputFolders)
	}
	if err != nil {
		return err
	}
	for _, f := range files {
		delete(found, f.Path)
	}
	v.checkReturned(root, changes, found)
	return v.checkUnlisted(ctx, root, sink.Ledgers, found)
}

// checkNamed checks the files that receipts name. Where one is at fault, the keeper may just have
// merged or expired it: then the file that has taken its place is checked.
func (v *verification) checkNamed(ctx context.Context, sink outputs.FileSink, files []namedFile, found map[string]int64) error {
	for len(files) > 0 {
		faults := make([]Fault, len(files))
		err := parallel.Each(ctx, files, func(ctx context.Context, i int, f namedFile) error {
			defer v.opts.Progress.Files.Add(1)
			kind, message := v.checkFile(ctx, sink.Root, f.File, found)
			faults[i] = Fault{Kind: kind, Range: f.offsets(), File: sink.Root.URL(f.Path), Message: message}
			return nil
		})
		if err != nil || !slices.ContainsFunc(faults, func(f Fault) bool { return f.Kind != "" }) {
			return err
		}
		changes := v.readChanges(ctx, sink)
		var replaced []namedFile
		for i, f := range files {
			if faults[i].Kind != "" && changes != nil && (changes.Merged(f.Path) || changes.Expired(f.File)) {
				replaced = append(replaced, f)
			} else if faults[i].Kind != "" {
				v.addFault(faults[i])
			}
		}
		files = holders(replaced, changes)
		v.opts.Progress.AllFiles.Add(int64(len(files)))
	}
	return nil
}

// listFiles returns the length of every file below the root or, for a time range, beside its files. It also returns the folders of merges' inputs there.
func (v *verification) listFiles(ctx context.Context, root *rootdir.Dir, files []namedFile) (found map[string]int64, inputFolders []string, err error) {
	found, dirs := map[string]int64{}, map[string]bool{}
	if v.opts.Window.whole() {
		dirs["."] = true
	} else {
		for _, f := range files {
			if !f.Dead {
				dirs[path.Dir(f.Path)] = true
			}
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		err := root.WalkWithInputs(ctx, dir, v.opts.Window.whole(), func(file string, size int64) error {
			found[file] = size
			return nil
		}, func(folder string) { inputFolders = append(inputFolders, folder) })
		if err != nil {
			return nil, nil, err
		}
	}
	return found, inputFolders, nil
}
