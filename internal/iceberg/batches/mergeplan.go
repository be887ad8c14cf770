package batches

import (
	"context"
	"errors"
	"path"

	"sluice/internal/maintenance"
	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/receipt"
	"sluice/sinks/scratch"
)

// mergePlan is a batch of merges in the making, with their inputs on the scratch disk.
type mergePlan struct {
	*Writer
	area    *scratch.Area
	receipt receipt.Receipt
	merges  []*format.Merge // one for each of the receipt's files
	inputs  [][]smallFile
	taken   map[string]bool
}

func (p *mergePlan) add(ctx context.Context, job *chosenFiles) error {
	for rest := job.chosen; len(rest) > 1; {
		if len(p.merges) > 0 && (p.area.OnDisk() >= p.cfg.TargetSize || p.area.ShouldRoll()) {
			job.cut = true
			return nil
		}
		var err error
		if rest, err = p.addMerge(ctx, rest); err != nil {
			return err
		}
	}
	return nil
}

// addMerge joins the first of some files with as many of the others as fit, and returns the rest.
func (p *mergePlan) addMerge(ctx context.Context, files []smallFile) (rest []smallFile, err error) {
	merge, began := p.cfg.Merger.NewMerge(), p.area.OnDisk()
	var inputs []smallFile
	for i, f := range files {
		if len(inputs) > 1 && (p.area.OnDisk()-began+f.Size > p.cfg.TargetSize || p.area.ShouldRoll()) {
			rest = append(rest, files[i:]...)
			break
		}
		err := maintenance.AddInput(ctx, p.cfg.Root, merge, p.area, f.File)
		switch damage, isDamaged := errors.AsType[*format.DamagedError](err); {
		case errors.Is(err, format.ErrCannotJoin):
			rest = append(rest, f)
		case isDamaged:
			p.setAside(f.Path, damage.Err)
		case errors.Is(err, maintenance.ErrGone):
			if err := p.claim.Holds(ctx); err != nil { // another keeper may have merged it long ago
				return nil, err
			}
			p.setAside(f.Path, err)
		case err != nil:
			return nil, err
		default:
			inputs = append(inputs, f)
		}
	}
	if len(inputs) > 1 {
		p.addOutput(merge, inputs)
	}
	return rest, nil
}

func (p *mergePlan) addOutput(merge *format.Merge, inputs []smallFile) {
	lead, tail, _ := layout.SplitName(inputs[0].Path)
	stem := layout.MergedStem{Lead: lead, Rank: len(p.merges), ID: p.receipt.ID} // the rank only keeps the batch's names apart
	var paths []string
	for _, f := range inputs {
		p.receipt.Batch.InputsAfter = min(p.receipt.Batch.InputsAfter, f.after)
		paths, stem.Records, p.taken[f.Path] = append(paths, f.Path), stem.Records+f.Records, true
	}
	p.merges, p.inputs = append(p.merges, merge), append(p.inputs, inputs)
	p.receipt.Files = append(p.receipt.Files, receipt.File{Path: path.Join(path.Dir(paths[0]), stem.Text()+tail), Records: stem.Records})
	p.receipt.Batch.Merges = append(p.receipt.Batch.Merges, paths)
}

func (p *mergePlan) report(done func(string, maintenance.Merged)) {
	for i, output := range p.last.Files {
		m := countInputs(p.inputs[i])
		m.Outputs, m.OutputBytes = 1, output.Size
		done(path.Dir(output.Path), m)
	}
}

func countInputs(files []smallFile) (m maintenance.Merged) {
	for _, f := range files {
		m.Inputs, m.InputBytes, m.Records = m.Inputs+1, m.InputBytes+f.Size, m.Records+f.Records
	}
	return m
}
