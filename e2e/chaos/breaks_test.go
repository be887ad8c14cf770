package chaos

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// sabotage is a wrong protocol: replacements in one of sluice's files.
// Where one check would make up for the loss of another, it removes both.
type sabotage struct {
	file         string
	replacements []replacement
	table        tableFormat // of the run that must catch it, or empty for text
	caught       func(*outcome) bool
}

type replacement struct{ right, wrong string }

var sabotages = map[string]sabotage{
	"a claim writes a receipt for files that it has not published": {
		file: "internal/commitlog/publish.go",
		replacements: []replacement{{
			right: "_, err = c.publish(ctx, manifest[0])",
			wrong: "_, err = l.root.Move(ctx, l.folder.manifest(id), l.folder.receiptFile(single, manifest[0].Span, id))",
		}, {
			right: "c.log.fs.Remove(ctx, c.log.root.Path(c.log.folder.staged(id)))", // which would stall at the files that are left
			wrong: "c.log.fs.RemoveAll(ctx, c.log.root.Path(c.log.folder.staged(id)))",
		}},
		caught: func(o *outcome) bool { return o.Lost > 0 && o.verify.Code == 1 },
	},
	"files are published before the head moves": {
		file: "internal/commitlog/commit.go",
		replacements: []replacement{{
			right: "if err := c.moveHead(",
			wrong: "if _, err := c.publish(ctx, *r); err != nil { return *r, err }\nreturn *r, c.moveHead(ctx, Head{r.End(), r.ID})\nif err := c.moveHead(",
		}},
		caught: func(o *outcome) bool { return o.Repeated > 0 && o.verify.Code == 1 },
	},
	"markers do not wait for the workers": {
		file: "bridge/markers/topicends.go",
		replacements: []replacement{
			{right: "passed = false", wrong: ""},
			{right: "head.Offset < log.End", wrong: "head.Offset < 0"},
		},
		caught: func(o *outcome) bool { return len(o.early) > 0 },
	},
	"a merge that was cut short is finished without taking its inputs away": {
		file:  "internal/commitlog/publish.go",
		table: hive,
		replacements: []replacement{{
			right: "_, err = c.publish(ctx, manifest[0])",
			wrong: "if change := manifest[0].Change; change != nil { change.Moves = nil }\n_, err = c.publish(ctx, manifest[0])",
		}},
		caught: func(o *outcome) bool { return o.Repeated > 0 && o.verify.Code == 1 },
	},
	"a batch that was cut short is taken for published": {
		file:  "internal/iceberg/batches/catchup.go",
		table: iceberg,
		replacements: []replacement{
			{right: "return w.publish(ctx, w.last, w.last.Batch.MayRepeat)", wrong: "return nil"},
			{right: "return w.refill(ctx)", wrong: "return nil"},
		},
		caught: func(o *outcome) bool { return o.Lost > 0 && o.verify.Code == 1 },
	},
}

// apply returns the file's path and its wrong text.
func (s sabotage) apply(t *testing.T) (file, text string) {
	t.Helper()
	file = filepath.Join(harness.Root(t), s.file)
	source, err := os.ReadFile(file)
	harness.Must(t, err)
	text = string(source)
	for _, r := range s.replacements {
		if n := strings.Count(text, r.right); n != 1 {
			t.Fatalf("%s has %q %d times; make the replacement fit the code again, and run make chaos-breaks", s.file, r.right, n)
		}
		text = strings.Replace(text, r.right, r.wrong, 1)
	}
	return file, text
}

func TestBreaksFitTheCodeAndAreNotCaughtInASoundRun(t *testing.T) {
	for name, s := range sabotages {
		if s.apply(t); s.caught(&outcome{}) {
			t.Errorf("%s: counts as caught where nothing is wrong", name)
		}
	}
}
