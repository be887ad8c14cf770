package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"sluice/sinks"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// fileIndex is what the receipts of every consumer group below a root know of files.
type fileIndex struct {
	paths  map[string]bool
	byName map[identity]namedFile
	bySize map[int64][]namedFile

	// unnamed are offsets whose files no receipt names: those of aged receipts and of retired replays, and those before a first head.
	unnamed []Range
}

// identity is the part of a data file's name that no other file has.
type identity struct {
	id    string
	first int64
}

func readFileIndex(ctx context.Context, root *rootdir.Dir, receipts ledger.Receipts) (*fileIndex, error) {
	index := &fileIndex{paths: map[string]bool{}, byName: map[identity]namedFile{}, bySize: map[int64][]namedFile{}}
	groups, err := root.Groups(ctx)
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		ids, err := receipts.List(ctx, group)
		if err != nil {
			return nil, err
		}
		retired, err := ledger.ReplayRetired(ctx, root, ids)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			l, err := receipts.Read(ctx, id)
			if err != nil {
				return nil, err
			}
			index.add(l, retired)
		}
		changes, err := ledger.ReadChanges(ctx, root, group)
		if err != nil {
			return nil, err
		}
		for _, output := range changes.Outputs {
			index.paths[output.Path] = true
			index.bySize[output.Size] = append(index.bySize[output.Size], namedFile{File: output.File, ledger: ledger.ID{Partition: sinks.Partition{Group: group}}})
		}
	}
	return index, nil
}

func (index *fileIndex) add(l ledger.Ledger, retired func(receipt.File) bool) {
	for _, e := range entries(l.Receipts, "", "") {
		if e.ID == "" {
			from, to := e.Extent()
			index.unnamed = append(index.unnamed, Range{l.Topic, l.Number, from, to - 1})
		} else if n, ok := e.note(sinks.Earlier); ok {
			index.unnamed = append(index.unnamed, Range{l.Topic, l.Number, n.From, n.To - 1})
		}
		for _, f := range l.Files(e.Receipt) {
			index.paths[f.Path] = true
			switch stem, ok := layout.ParseStem(f.Path); {
			case ok && retired(f.File):
				index.unnamed = append(index.unnamed, Range{l.Topic, l.Number, stem.First, stem.Last})
			case ok && !f.Dead:
				index.byName[identity{stem.ID, stem.First}] = namedFile{File: f, ledger: l.ID}
				index.bySize[f.Size] = append(index.bySize[f.Size], namedFile{File: f, ledger: l.ID})
			}
		}
	}
}

// checkUnlisted examines the files that jobs would read and that our receipts did not
// name. The receipts are read again, since a worker may have published them meanwhile.
func (v *verification) checkUnlisted(ctx context.Context, root *rootdir.Dir, receipts ledger.Receipts, found map[string]int64) error {
	if len(found) == 0 {
		return nil
	}
	index, err := readFileIndex(ctx, root, receipts)
	if err != nil {
		v.addFault(Fault{Kind: Unreadable, File: root.String(), Message: "looking for duplicates: " + err.Error()})
		return ctx.Err()
	}
	for _, file := range slices.Sorted(maps.Keys(found)) {
		if index.paths[file] {
			continue
		}
		original, isCopy, err := v.originalOf(ctx, root, index, file, found[file])
		switch {
		case err != nil:
			v.addFault(Fault{Kind: Unreadable, File: root.URL(file), Message: err.Error()})
		case isCopy && original.ledger.Group == v.output.GroupID:
			v.addFault(Fault{Kind: Duplicate, Range: original.offsets(), File: root.URL(file),
				Message: fmt.Sprintf("the file is a copy of %s, or that file moved; jobs that read both count its records twice", root.URL(original.Path))})
		case !isCopy:
			v.reportUnlisted(root, index, file)
		}
	}
	return ctx.Err()
}

// originalOf finds the file in the receipts that has an unlisted file's name, or else its length and checksum.
func (v *verification) originalOf(ctx context.Context, root *rootdir.Dir, index *fileIndex, file string, size int64) (namedFile, bool, error) {
	if stem, ok := layout.ParseStem(file); ok {
		original, ok := index.byName[identity{stem.ID, stem.First}]
		return original, ok, nil
	}
	if len(index.bySize[size]) == 0 {
		return namedFile{}, false, nil
	}
	content, err := root.Open(ctx, rootdir.FileAt(file))
	if errors.Is(err, fs.ErrNotExist) {
		return namedFile{}, false, nil
	} else if err != nil {
		return namedFile{}, false, err
	}
	defer content.Close()
	r := &checksumReader{file: content, progress: v.opts.Progress}
	if _, err := io.Copy(io.Discard, r); err != nil && !errors.Is(err, errChanged) {
		return namedFile{}, false, err
	}
	for _, original := range index.bySize[size] {
		if original.CRC32C == r.sum {
			return original, true, nil
		}
	}
	return namedFile{}, false, nil
}

// reportUnlisted makes a fault of a file, unless it is another program's, or older than the receipts.
func (v *verification) reportUnlisted(root *rootdir.Dir, index *fileIndex, file string) {
	stem, named := layout.ParseStem(file)
	topics := v.knownTopics()
	topic := slices.IndexFunc(topics, func(topic string) bool { return named && stem.OfTopic(topic) })
	if topic < 0 {
		v.report.Unchecked++
		return
	}
	unlisted := namedFile{File: rootdir.FileAt(file), ledger: ledger.ID{Partition: sinks.Partition{Group: v.output.GroupID, Topic: topics[topic]}}}
	index.byName[identity{stem.ID, stem.First}] = unlisted // so that a second file of this name is a copy
	if slices.ContainsFunc(index.unnamed, func(r Range) bool {
		return r.Topic != "" && stem.OfTopic(r.Topic) && r.Partition == stem.Partition && r.First <= stem.First && stem.Last <= r.Last
	}) {
		v.report.Unchecked++
		return
	}
	v.addFault(Fault{Kind: Unlisted, Range: unlisted.offsets(), File: root.URL(file),
		Message: "no receipt names the file: its receipt is missing, or it was copied in from elsewhere"})
}
