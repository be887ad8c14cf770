//go:build bench

package bench

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"io/fs"
	"math"
	"math/bits"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"golang.org/x/sync/errgroup"

	"sluice/e2e/harness"
)

// row is a checksum over a row's values, their order and their types. Integers of any width
// count alike, and so do timestamps of any unit.
type row uint64

var rowSeed = maphash.MakeSeed()

func (r row) with(kind byte, value uint64) row {
	high, low := bits.Mul64(uint64(r)+uint64(kind)<<56+value, 0x9e3779b97f4a7c15)
	return row(high ^ low)
}

func (r row) null() row            { return r.with('n', 0) }
func (r row) text(s string) row    { return r.with('s', maphash.String(rowSeed, s)) }
func (r row) integer(n int64) row  { return r.with('i', uint64(n)) }
func (r row) float(x float64) row  { return r.with('f', math.Float64bits(x)) }
func (r row) time(t time.Time) row { return r.with('t', uint64(t.UnixNano())) }
func (r row) boolean(v bool) row   { return r.with('b', maphash.Comparable(rowSeed, v)) }

func (d *digest) addRow(r row) {
	d.lines++
	d.sum += uint64(r)
}

// parquetFiles lists what a query would read in a directory, which leaves out hidden names.
func (r *rig) parquetFiles(b *testing.B, dir string) (names []string) {
	harness.Must(b, r.hdfs.Client(b).Walk(dir, func(name string, info fs.FileInfo, err error) error {
		switch {
		case err != nil:
			return err
		case info.IsDir() && strings.HasPrefix(info.Name(), "_"):
			return filepath.SkipDir
		case !info.IsDir() && !strings.ContainsAny(info.Name()[:1], "_."):
			names = append(names, name)
		}
		return nil
	}))
	return names
}

// checkRows requires that Apache Arrow's reader finds exactly the wanted rows in these Parquet files.
// It deletes their directory, and returns their bytes.
func (r *rig) checkRows(b *testing.B, dir string, names, columns []string, want digest) (stored int64) {
	client := r.hdfs.Client(b)
	digests, sizes := make([]digest, len(names)), make([]int64, len(names))
	var reading errgroup.Group
	reading.SetLimit(runtime.NumCPU())
	for i, name := range names {
		reading.Go(func() error {
			content, err := client.ReadFile(name)
			if err == nil {
				sizes[i] = int64(len(content))
				err = digests[i].addParquet(b.Context(), content, columns)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	harness.Must(b, reading.Wait())
	var got digest
	for i, d := range digests {
		got.lines, got.sum, stored = got.lines+d.lines, got.sum+d.sum, stored+sizes[i]
	}
	if got != want {
		b.Fatalf("%s holds %+v, and the input %+v", dir, got, want)
	}
	harness.Must(b, client.RemoveAll(dir))
	return stored
}

func (d *digest) addParquet(ctx context.Context, content []byte, columns []string) error {
	pages, err := file.NewParquetReader(bytes.NewReader(content))
	if err != nil {
		return err
	}
	table, err := pqarrow.NewFileReader(pages, pqarrow.ArrowReadProperties{BatchSize: 8192}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	batches, err := table.GetRecordReader(ctx, nil, nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	for batches.Next() {
		batch := batches.RecordBatch()
		rows := make([]row, batch.NumRows())
		for _, name := range columns {
			found := batch.Schema().FieldIndices(name)
			if len(found) != 1 {
				return fmt.Errorf("it has %d columns named %s", len(found), name)
			}
			if err := addColumn(rows, batch.Column(found[0])); err != nil {
				return fmt.Errorf("column %s: %w", name, err)
			}
		}
		for _, r := range rows {
			d.addRow(r)
		}
	}
	return batches.Err()
}

func addColumn(rows []row, column arrow.Array) error {
	var add func(r row, i int) row
	switch c := column.(type) {
	case *array.String:
		add = func(r row, i int) row { return r.text(c.Value(i)) }
	case *array.Int32:
		add = func(r row, i int) row { return r.integer(int64(c.Value(i))) }
	case *array.Int64:
		add = func(r row, i int) row { return r.integer(c.Value(i)) }
	case *array.Float64:
		add = func(r row, i int) row { return r.float(c.Value(i)) }
	case *array.Boolean:
		add = func(r row, i int) row { return r.boolean(c.Value(i)) }
	case *array.Timestamp:
		unit := c.DataType().(*arrow.TimestampType).Unit
		add = func(r row, i int) row { return r.time(c.Value(i).ToTime(unit)) }
	default:
		return fmt.Errorf("no input has the type %s", column.DataType())
	}
	for i := range rows {
		if column.IsNull(i) {
			rows[i] = rows[i].null()
		} else {
			rows[i] = add(rows[i], i)
		}
	}
	return nil
}
