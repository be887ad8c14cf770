package maintenance

import (
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"

	"sluice/internal/schema"
	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// ErrPaused means that a merge stopped between two transactions, as it was asked to. The next one goes on.
var ErrPaused = errors.New("the merge has paused")

// Merge turns a directory's small files into as few as it can. It asks goOn after each transaction.
// The result counts what was committed before any error. A *format.DamagedError names an input.
func (m *Maintainer) Merge(ctx context.Context, d *Directory, goOn func() bool) (done Merged, err error) {
	run := &merging{Maintainer: m, goOn: goOn, inputSize: m.cfg.TargetSize}
	err = m.claimed(ctx, func() error { return run.merge(ctx, d) })
	return run.done, err
}

// MergeOnce is Merge for a directory that has not been Finished, and then commits that it is.
// So files that come later stay as they are, whichever keeper sees them.
func (m *Maintainer) MergeOnce(ctx context.Context, d *Directory, goOn func() bool) (done Merged, err error) {
	run := &merging{Maintainer: m, goOn: goOn, inputSize: m.cfg.TargetSize}
	err = m.claimed(ctx, func() error {
		if m.changes.Finished(d.Dir) {
			return nil
		}
		err := run.merge(ctx, d)
		if err == nil {
			_, err = m.commit(ctx, receipt.Receipt{ID: receipt.NewID(), Change: &receipt.Change{Finished: []string{d.Dir}}}, nil)
		}
		return err
	})
	return run.done, err
}

// merging is one call of Merge or MergeOnce.
type merging struct {
	*Maintainer
	goOn      func() bool
	inputSize int64    // the most that one transaction's inputs may have
	apart     []string // the files that would grow too much in any merge
	done      Merged
}

func (m *merging) merge(ctx context.Context, d *Directory) error {
	if err := m.checkDamaged(ctx, d); err != nil {
		return err
	}
	bySeries := m.smallFiles(d, m.changes)
	began := false
	for _, s := range slices.SortedFunc(maps.Keys(bySeries), series.compare) {
		files := slices.DeleteFunc(bySeries[s], func(f receipt.File) bool { return slices.Contains(m.apart, f.Path) })
		for len(files) > 1 {
			if began && !m.goOn() {
				return ErrPaused
			}
			commits := m.commits
			rest, err := m.mergeFirst(ctx, s, files)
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
func (m *merging) mergeFirst(ctx context.Context, s series, files []receipt.File) (rest []receipt.File, err error) {
	area := m.cfg.Scratch.NewArea()
	defer area.Close()
	merge := m.cfg.Merger.NewMerge()
	var inputs []receipt.File
	var size int64
	for i, f := range files {
		if len(inputs) == mostMoves || len(inputs) > 1 && (size+f.Size > m.inputSize || area.ShouldRoll()) || area.OnDisk() > 2*m.cfg.TargetSize {
			rest = append(rest, files[i:]...)
			break
		}
		switch err := AddInput(ctx, m.cfg.Root, merge, area, f); {
		case errors.Is(err, format.ErrCannotJoin):
			rest = append(rest, f)
		case errors.Is(err, ErrGone):
			if err := m.claim.Holds(ctx); err != nil { // another keeper may have merged it
				return nil, err
			}
			m.done.Gone = append(m.done.Gone, m.cfg.Root.URL(f.Path))
		case err != nil:
			return nil, err
		default:
			inputs, size = append(inputs, f), size+f.Size
		}
	}
	if len(inputs) < 2 {
		return rest, nil
	}
	r, err := m.commit(ctx, describeMerge(s, inputs), func(w io.Writer) error { return merge.Write(ctx, &limitedWriter{w, m.cfg.TargetSize}) })
	if damage, ok := errors.AsType[*format.DamagedError](err); ok && errors.Is(err, schema.ErrRowTooWide) { // the file is sound
		m.apart, err = append(m.apart, damage.Name), errTooLarge
	} else if errors.Is(err, errTooLarge) && len(inputs) > 2 {
		m.inputSize = size / 4 * 3
	} else if errors.Is(err, errTooLarge) {
		m.apart = append(m.apart, inputs[0].Path)
	}
	if err != nil {
		return nil, err
	}
	if m.done.add(inputs, r.Files[0]); m.isSmall(r.Files[0]) {
		rest = slices.Insert(rest, 0, r.Files[0])
	}
	return rest, nil
}

// errTooLarge is for an output that has outgrown the target, as it can where its inputs get more columns or compress less well.
var errTooLarge = errors.New("the merged file is too large")

type limitedWriter struct {
	w    io.Writer
	left int64
}

func (l *limitedWriter) Write(p []byte) (int, error) {
	if l.left -= int64(len(p)); l.left < 0 {
		return 0, errTooLarge
	}
	return l.w.Write(p)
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
