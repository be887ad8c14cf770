package iceberg_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/apache/arrow-go/v18/arrow/array"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"sluice/e2e/harness"
)

// hdfsFiles gives iceberg-go the files of the test's cluster.
type hdfsFiles struct{ *flow }

func (h hdfsFiles) Open(url string) (iceio.File, error) {
	content, err := h.files.ReadFile(h.pathOf(url))
	if err != nil {
		return nil, err
	}
	file, err := fstest.MapFS{"file": {Data: content}}.Open("file")
	return file.(iceio.File), err
}

func (hdfsFiles) Remove(string) error { return errors.ErrUnsupported }

func (f *flow) pathOf(url string) string {
	return strings.TrimPrefix(url, strings.TrimSuffix(f.location, f.root))
}

// tryLoad reads the table with none of sluice's code.
func (f *flow) tryLoad() (*table.Table, error) {
	file := f.catalog.metadataFile(f.table)
	if file == "" {
		return nil, fmt.Errorf("the catalog has no table %s", f.table)
	}
	files := func(context.Context) (iceio.IO, error) { return hdfsFiles{f}, nil }
	return table.NewFromLocation(f.t.Context(), strings.Split(f.table, "."), file, files, nil)
}

func (f *flow) load() *table.Table {
	f.t.Helper()
	loaded, err := f.tryLoad()
	harness.Must(f.t, err)
	return loaded
}

// scan returns the column n.
func (f *flow) scan(options ...table.ScanOption) (numbers []int, err error) {
	loaded, err := f.tryLoad()
	if err != nil {
		return nil, err
	}
	_, batches, err := loaded.Scan(append(options, table.WithSelectedFields("n"))...).ToArrowRecords(f.t.Context())
	if err != nil {
		return nil, err
	}
	for batch, err := range batches {
		if err != nil {
			return nil, err
		}
		for _, n := range batch.Column(0).(*array.Int64).Int64Values() {
			numbers = append(numbers, int(n))
		}
		batch.Release()
	}
	return numbers, nil
}

// dataFiles returns the paths of those that the table has now.
func (f *flow) dataFiles() (paths []string) {
	f.t.Helper()
	tasks, err := f.load().Scan().PlanFiles(f.t.Context())
	harness.Must(f.t, err)
	for _, task := range tasks {
		paths = append(paths, f.pathOf(task.File.FilePath()))
	}
	return paths
}

// snapshotsWith counts the table's snapshots whose summary has a key.
func (f *flow) snapshotsWith(key string) (count int) {
	f.t.Helper()
	for _, snapshot := range f.load().Metadata().Snapshots() {
		if snapshot.Summary.Properties[key] != "" {
			count++
		}
	}
	return count
}

// differences is nil if each number is there as often as wanted.
func differences(numbers []int, want map[int]int) error {
	balance := maps.Clone(want)
	for _, n := range numbers {
		balance[n]--
	}
	var missing, surplus []int
	for _, n := range slices.Sorted(maps.Keys(balance)) {
		if balance[n] > 0 {
			missing = append(missing, n)
		} else if balance[n] < 0 {
			surplus = append(surplus, n)
		}
	}
	if len(missing)+len(surplus) == 0 {
		return nil
	}
	return fmt.Errorf("%d rows are missing, such as %v, and %d are doubled or unwanted, such as %v",
		len(missing), missing[:min(len(missing), 10)], len(surplus), surplus[:min(len(surplus), 10)])
}
