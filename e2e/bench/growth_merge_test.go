//go:build bench

package bench

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"golang.org/x/sync/errgroup"

	"sluice/e2e/harness"
)

// moreFilesToMerge has `sluice merge` make one Parquet file of a directory's small ones.
// A file sink writes them once, with their receipts, and each run gets a copy in HDFS.
func (r *rig) moreFilesToMerge(b *testing.B) {
	rowsPerFile := max(*lines/50_000, 1)
	tenfold(b, "Ten times the files to merge, Parquet in HDFS", "files", 100, func(name string, n int) entry {
		w, group, written := r.fillWide(b, partitions, n*rowsPerFile, 12, 1), harness.Name(b), b.TempDir()
		sink := r.wideSink(w, group).With(harness.Env{"SLUICE_SINK_LAKE_SCHEMA": w.schemaFile(b)})
		r.once(b, sink, harness.Env{
			"SLUICE_SINK_LAKE_TYPE": "file", "SLUICE_SINK_LAKE_PATH": written + hourly, "SLUICE_SINK_LAKE_ROLL_COUNT": strconv.Itoa(rowsPerFile),
		})
		return lessStarts(b, 1, entry{name: name, gigabytes: w.gigabytes, run: func() figures {
			r.copyTree(b, written, "/"+group)
			cost, out := r.verb(b, sink, "merge")
			var files int
			if files, cost.stored = r.checkWide(b, "/"+group, w); files != 1 || !strings.Contains(out, fmt.Sprintf("\n%d files became 1.", n)) {
				b.Fatalf("%d files are left of %d:\n%s", files, n, out)
			}
			return cost
		}})
	})
}

// copyTree copies a local directory into HDFS.
func (r *rig) copyTree(b *testing.B, from, to string) {
	client, tree := r.hdfs.Client(b), os.DirFS(from)
	var copies errgroup.Group
	copies.SetLimit(16)
	harness.Must(b, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if entry.IsDir() {
			return client.MkdirAll(path.Join(to, name), 0o755)
		}
		copies.Go(func() error {
			content, err := fs.ReadFile(tree, name)
			if err != nil {
				return err
			}
			return putFile(client, path.Join(to, name), content)
		})
		return nil
	}))
	harness.Must(b, copies.Wait())
}

func putFile(client *hdfs.Client, name string, content []byte) error {
	if len(content) == 0 { // an empty write would begin a block that never ends
		return client.CreateEmptyFile(name)
	}
	file, err := client.Create(name)
	if err != nil {
		return err
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(5 * time.Millisecond) {
		if err := file.Close(); !hdfs.IsErrReplicating(err) || time.Now().After(deadline) {
			return err
		}
	}
}
