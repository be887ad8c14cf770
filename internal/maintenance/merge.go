package maintenance

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
	"sluice/sinks/scratch"
)

// Merged counts what merges have done. A file that one wrote and the next took in counts for neither.
type Merged struct {
	Inputs      int   `json:"inputs"`
	Outputs     int   `json:"outputs"`
	Records     int64 `json:"records"`
	InputBytes  int64 `json:"input_bytes"`
	OutputBytes int64 `json:"output_bytes,omitempty"`

	// Gone are the files that a receipt names and that someone has moved or deleted.
	Gone []string `json:"gone,omitempty"`

	written map[string]bool
}

func (t *Merged) add(inputs []receipt.File, output receipt.File) {
	if t.written == nil {
		t.written = map[string]bool{}
	}
	for _, f := range inputs {
		if t.written[f.Path] {
			t.Outputs, t.OutputBytes = t.Outputs-1, t.OutputBytes-f.Size
		} else {
			t.Inputs, t.InputBytes, t.Records = t.Inputs+1, t.InputBytes+f.Size, t.Records+f.Records
		}
	}
	t.written[output.Path], t.Outputs, t.OutputBytes = true, t.Outputs+1, t.OutputBytes+output.Size
}

// ErrPaused means that a merge stopped between two transactions, as it was asked to. The next one goes on.
var ErrPaused = errors.New("the merge has paused")

// Merge turns a directory's small files into as few as it can. It asks goOn after each transaction.
// The result counts what was committed before any error. A *format.DamagedError names an input.
func (m *Maintainer) Merge(ctx context.Context, d *Directory, goOn func() bool) (done Merged, err error) {
	err = m.claimed(ctx, func() error { return m.merge(ctx, d, goOn, &done) })
	return done, err
}

// MergeOnce is Merge for a directory that has not been Finished, and then commits that it is.
// So files that come later stay as they are, whichever keeper sees them.
func (m *Maintainer) MergeOnce(ctx context.Context, d *Directory, goOn func() bool) (done Merged, err error) {
	err = m.claimed(ctx, func() error {
		if m.changes.Finished(d.Dir) {
			return nil
		}
		err := m.merge(ctx, d, goOn, &done)
		if err == nil {
			_, err = m.commit(ctx, receipt.Receipt{ID: receipt.NewID(), Change: &receipt.Change{Finished: []string{d.Dir}}}, nil)
		}
		return err
	})
	return done, err
}

func (m *Maintainer) merge(ctx context.Context, d *Directory, goOn func() bool, done *Merged) error {
	if err := m.checkDamaged(ctx, d); err != nil {
		return err
	}
	bySeries := m.smallFiles(d, m.changes)
	began := false
	for _, s := range slices.SortedFunc(maps.Keys(bySeries), series.compare) {
		for files := bySeries[s]; len(files) > 1; {
			if began && !goOn() {
				return ErrPaused
			}
			commits := m.commits
			rest, err := m.mergeFirst(ctx, s, files, done)
			if damage, ok := errors.AsType[*format.DamagedError](err); ok {
				return m.noteDamaged(d, files, damage)
			} else if err != nil {
				return err
			}
			files, began = rest, began || m.commits > commits
		}
	}
	return nil
}

// mergeFirst merges the first of some files with as many of the others as fit, and returns the small files that are left.
func (m *Maintainer) mergeFirst(ctx context.Context, s series, files []receipt.File, done *Merged) (rest []receipt.File, err error) {
	area := m.cfg.Scratch.NewArea()
	defer area.Close()
	merge := m.cfg.Merger.NewMerge()
	var inputs []receipt.File
	var size int64
	for i, f := range files {
		if len(inputs) == mostMoves || size+f.Size > m.cfg.TargetSize || len(inputs) > 1 && area.ShouldRoll() || area.OnDisk() > 2*m.cfg.TargetSize {
			rest = append(rest, files[i:]...)
			break
		}
		switch err := m.addInput(ctx, merge, area, f); {
		case errors.Is(err, format.ErrCannotJoin):
			rest = append(rest, f)
		case errors.Is(err, errGone):
			if err := m.claim.Holds(ctx); err != nil { // another keeper may have merged it
				return nil, err
			}
			done.Gone = append(done.Gone, m.cfg.Root.URL(f.Path))
		case err != nil:
			return nil, err
		default:
			inputs, size = append(inputs, f), size+f.Size
		}
	}
	if len(inputs) < 2 {
		return rest, nil
	}
	r, err := m.commit(ctx, describeMerge(s, inputs), func(w io.Writer) error { return merge.Write(ctx, w) })
	if err != nil {
		return nil, err
	}
	if done.add(inputs, r.Files[0]); m.isSmall(r.Files[0]) {
		rest = slices.Insert(rest, 0, r.Files[0])
	}
	return rest, nil
}

var errGone = errors.New("the file is gone")

func (m *Maintainer) addInput(ctx context.Context, merge *format.Merge, area *scratch.Area, f receipt.File) error {
	file, err := m.cfg.Root.Open(ctx, rootdir.Locate(f, ""))
	if errors.Is(err, fs.ErrNotExist) {
		return errGone
	} else if err != nil {
		return err
	}
	defer file.Close()
	content, err := download(file, f, area)
	if err != nil {
		return err
	}
	return merge.Add(format.Piece{Name: f.Path, Content: content, Records: f.Records})
}

// describeMerge returns the receipt of a merge: the inputs go to a hidden folder, the output comes, and the folder goes.
func describeMerge(s series, inputs []receipt.File) receipt.Receipt {
	stem := layout.MergedStem{Lead: s.lead, Rank: layout.TopRank, ID: receipt.NewID()}
	change := &receipt.Change{Discard: rootdir.InputsFolder(s.dir, stem.ID)}
	for _, f := range inputs {
		if earlier, ok := layout.ParseMergedStem(f.Path); ok {
			stem.Rank = min(stem.Rank, max(earlier.Rank-1, 0))
		}
		stem.Records += f.Records
		change.Moves = append(change.Moves, receipt.Move{From: f.Path, To: change.Discard + "/_" + path.Base(f.Path)})
		change.Merged.Add(receipt.DigestOf(f.Path))
	}
	output := receipt.File{Path: path.Join(s.dir, stem.Text()+s.tail), Records: stem.Records}
	return receipt.Receipt{ID: stem.ID, Files: []receipt.File{output}, Change: change}
}
