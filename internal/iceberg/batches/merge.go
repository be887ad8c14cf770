package batches

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"sluice/internal/iceberg/snapshots"
	"sluice/internal/maintenance"
	"sluice/sinks/format"
	"sluice/sinks/receipt"
)

// mostInputs bounds the files that one batch merges.
const mostInputs = 2000

// Merge replaces small files by larger ones, in as many batches as that takes. It asks goOn before
// each but the first, and calls done for each partition of a batch that has come about.
func (w *Writer) Merge(ctx context.Context, rule Rule, goOn func() bool, done func(dir string, m maintenance.Merged)) error {
	for more := true; more; more = more && goOn() {
		err := w.caughtUp(ctx, func() (err error) {
			more, err = w.mergeSome(ctx, rule, done)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// chosenFiles are those of one partition that a batch tries to merge.
type chosenFiles struct {
	*partition
	chosen   []smallFile
	finishes bool
	cut      bool // the batch has no room for all of them
}

// mergeSome commits one batch, or none, and reports whether there may be more to merge.
func (w *Writer) mergeSome(ctx context.Context, rule Rule, done func(string, maintenance.Merged)) (more bool, err error) {
	if w.small == nil {
		if w.small, err = w.readSmall(ctx); err != nil {
			w.small = nil
			return false, err
		}
	}
	jobs := w.choose(rule)
	if len(jobs) == 0 {
		return false, nil
	}
	if err := w.dropUnmergeable(ctx, jobs); err != nil {
		return false, err
	}
	plan := &mergePlan{Writer: w, area: w.cfg.Scratch.NewArea(), taken: map[string]bool{}}
	plan.receipt = receipt.Receipt{ID: receipt.NewID(), Batch: &receipt.Batch{InputsAfter: w.table.LastSequenceNumber()}}
	defer plan.area.Close()
	for _, job := range jobs {
		if err := plan.add(ctx, job); err != nil {
			return false, err
		}
	}
	if len(plan.merges) > 0 {
		err := w.commit(ctx, plan.receipt, func(ctx context.Context, i int, to io.Writer) error { return plan.merges[i].Write(ctx, to) })
		if damage, ok := errors.AsType[*format.DamagedError](err); ok {
			w.setAside(damage.Name, damage.Err)
			return true, nil
		} else if err != nil || w.small == nil { // it was void
			return false, err
		}
		plan.report(done)
	}
	for _, job := range jobs {
		job.files = slices.DeleteFunc(job.files, func(f smallFile) bool { return w.damaged[f.Path] || plan.taken[f.Path] })
		if !job.cut {
			job.tried, job.finished = len(job.files), job.finished || job.finishes
		}
	}
	return true, nil
}

func (w *Writer) readSmall(ctx context.Context) (*smallFiles, error) {
	all, err := Read(ctx, w.cfg.Root, w.cfg.Group, w.cfg.Table.Dir)
	if err != nil {
		return nil, err
	}
	return findSmall(ctx, w.table, all, func(f receipt.File) bool { return w.isSmall(f) && !w.damaged[f.Path] })
}

// choose returns about as many files as one batch takes.
func (w *Writer) choose(rule Rule) (jobs []*chosenFiles) {
	files := 0
	for _, p := range w.small.oldestFirst() {
		chosen, finishes := rule.choose(p)
		if len(chosen) < 2 {
			p.finished = p.finished || finishes
			continue
		} else if files+2 > mostInputs {
			break
		}
		n := min(len(chosen), mostInputs-files)
		jobs, files = append(jobs, &chosenFiles{p, slices.Clone(chosen[:n]), finishes, n < len(chosen)}), files+n
	}
	return jobs
}

// dropUnmergeable forgets the chosen files that others have removed, or deleted rows of.
func (w *Writer) dropUnmergeable(ctx context.Context, jobs []*chosenFiles) error {
	var all []smallFile
	unfit := map[string]bool{}
	for _, job := range jobs {
		all = append(all, job.chosen...)
		for _, f := range job.chosen {
			unfit[f.Path] = true
		}
	}
	fit, err := mergeable(ctx, w.table, all)
	if err != nil {
		return err
	}
	for _, f := range fit {
		delete(unfit, f.Path)
	}
	for _, job := range jobs {
		isUnfit := func(f smallFile) bool { return unfit[f.Path] }
		job.chosen, job.files = slices.DeleteFunc(job.chosen, isUnfit), slices.DeleteFunc(job.files, isUnfit)
	}
	return nil
}

// setAside keeps a file out of all merges of this process.
func (w *Writer) setAside(file string, cause error) {
	w.damaged[file] = true
	w.cfg.Warn(fmt.Errorf("%s is not merged: %w; `sluice verify --deep` says whether it needs restoring", w.cfg.Root.URL(file), cause))
}

// EstimateMerge calls done with what Merge would do to each partition, going by the sizes. It changes nothing.
func (w *Writer) EstimateMerge(ctx context.Context, rule Rule, done func(dir string, m maintenance.Merged)) error {
	loaded, err := w.cfg.Catalog.Load(ctx, w.cfg.Table)
	if err != nil {
		return err
	}
	w.table = snapshots.Table{Table: loaded, Root: w.cfg.Root}
	defer w.Forget()
	small, err := w.readSmall(ctx)
	if err != nil {
		return err
	}
	for _, p := range small.oldestFirst() {
		if chosen, _ := rule.choose(p); len(chosen) > 1 {
			m := countInputs(chosen)
			m.Outputs = int((m.InputBytes + w.cfg.TargetSize - 1) / w.cfg.TargetSize)
			done(path.Dir(chosen[0].Path), m)
		}
	}
	return nil
}
