package maintenance

import (
	"cmp"
	"context"
	"maps"
	"path"

	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

// series is the files that may become one: those of one directory whose names differ only in their stems.
// So no merge mixes topics, prefixes, formats or codecs.
type series struct{ dir, lead, tail string }

func (s series) compare(t series) int {
	return cmp.Or(cmp.Compare(s.dir, t.dir), cmp.Compare(s.lead, t.lead), cmp.Compare(s.tail, t.tail))
}

func (m *Maintainer) isSmall(f receipt.File) bool { return f.Size < m.cfg.TargetSize/4 }

// smallFiles returns a directory's small files by series, where there is more than one.
func (m *Maintainer) smallFiles(d *Directory, changes *ledger.Changes) map[series][]receipt.File {
	bySeries := map[series][]receipt.File{}
	for _, f := range d.current(changes) {
		if lead, tail, ok := layout.SplitName(f.Path); ok && m.isSmall(f) && format.ExtensionOf(tail) != "" {
			s := series{path.Dir(f.Path), lead, tail}
			bySeries[s] = append(bySeries[s], f)
		}
	}
	maps.DeleteFunc(bySeries, func(_ series, files []receipt.File) bool { return len(files) < 2 })
	return bySeries
}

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

// Estimate returns what Merge would do to each of some directories, going by the receipts' sizes. It changes nothing.
func (m *Maintainer) Estimate(ctx context.Context, dirs []*Directory) ([]Merged, error) {
	changes, err := m.Changes(ctx)
	if err != nil {
		return nil, err
	}
	all := make([]Merged, len(dirs))
	for i, d := range dirs {
		for _, files := range m.smallFiles(d, changes) {
			var size int64
			for _, f := range files {
				size, all[i].Records = size+f.Size, all[i].Records+f.Records
			}
			all[i].Inputs, all[i].InputBytes = all[i].Inputs+len(files), all[i].InputBytes+size
			all[i].Outputs += int((size + m.cfg.TargetSize - 1) / m.cfg.TargetSize)
		}
	}
	return all, nil
}
