//go:build bench

package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	parquetgo "github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

// wideRows is a topic of JSON objects. Their fields are in turn a number, a word that repeats, and an id that does not.
type wideRows struct {
	topic     string
	columns   int
	gigabytes float64
	want      cellDigest
}

// cellDigest stands for a table's values that are not null, each with its column, in any order.
type cellDigest struct{ cells, sum uint64 }

func (d *cellDigest) add(column uint64, value []byte) {
	d.cells++
	d.sum += (column | 1) * xxhash.Sum64(value)
}

func wideColumn(i int) string { return fmt.Sprintf("field_%03d", i) }

// fillWide writes rows to a new topic. They come in so many equal stretches, and each has more of the columns than the last.
func (r *rig) fillWide(b *testing.B, partitions int32, rows, columns, stretches int) wideRows {
	w, random := wideRows{topic: r.kafka.Topic(b, partitions), columns: columns}, rand.New(rand.NewPCG(7, 7))
	b.Cleanup(func() { r.drop(b, w.topic) })
	names, hashes := make([]string, columns), make([]uint64, columns)
	for i := range columns {
		names[i], hashes[i] = wideColumn(i), xxhash.Sum64String(wideColumn(i))
	}
	var batch []*kgo.Record
	var body, value []byte
	for row := range rows {
		body = append(body[:0], '{')
		for i := range columns * (row*stretches/rows + 1) / stretches {
			quote := `"`
			switch i % 3 {
			case 0:
				value, quote = strconv.AppendInt(value[:0], random.Int64N(100_000), 10), ""
			case 1:
				value = append(value[:0], word(random.Uint64())...)
			default:
				value = strconv.AppendUint(value[:0], uint64(random.Uint32()), 16)
			}
			w.want.add(hashes[i], value)
			body = append(append(append(body, `"`+names[i]+`":`+quote...), value...), quote+","...)
		}
		body[len(body)-1] = '}'
		w.gigabytes += float64(len(body)) / 1e9
		if batch = append(batch, &kgo.Record{Partition: int32(row) % partitions, Value: slices.Clone(body), Headers: longAgo}); len(batch) == 5000 || row == rows-1 {
			r.kafka.Produce(b, w.topic, batch...)
			batch = nil
		}
	}
	return w
}

// longAgo puts records into one directory, whose hour has ended.
var longAgo = []kgo.RecordHeader{{Key: "timestamp", Value: []byte("1772694000000")}}

// schemaFile returns a file with the rows' Avro schema.
func (w wideRows) schemaFile(b *testing.B) string {
	fields := make([]string, w.columns)
	for i := range fields {
		fields[i] = fmt.Sprintf(`{"name": %q, "type": %q}`, wideColumn(i), []string{"long", "string", "string"}[i%3])
	}
	file := filepath.Join(b.TempDir(), "wide.avsc")
	harness.Must(b, os.WriteFile(file, []byte(`{"type": "record", "name": "Wide", "fields": [`+strings.Join(fields, ",")+`]}`), 0o600))
	return file
}

// wideSink stores the rows as Parquet, in the directory that is named after its group.
func (r *rig) wideSink(w wideRows, group string) harness.Env {
	return r.hdfsSink(w.topic, group, format{name: "parquet", codec: "zstd"})
}

// checkWide requires that the Parquet files below a directory hold exactly the rows' values.
// It deletes the directory, and returns how many files there were, and their megabytes.
func (r *rig) checkWide(b *testing.B, dir string, w wideRows) (files int, megabytes float64) {
	client := r.hdfs.Client(b)
	var got cellDigest
	harness.Must(b, client.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() || strings.Contains(path, "/_") {
			return err
		}
		content, err := client.ReadFile(path)
		if err != nil {
			return err
		}
		files, megabytes = files+1, megabytes+float64(len(content))/1e6
		return got.addFile(content)
	}))
	if got != w.want {
		b.Fatalf("%s holds %+v, and the input %+v", dir, got, w.want)
	}
	harness.Must(b, client.RemoveAll(dir))
	return files, megabytes
}

func (d *cellDigest) addFile(content []byte) error {
	file, err := parquetgo.OpenFile(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return err
	}
	for _, group := range file.RowGroups() {
		for i, chunk := range group.ColumnChunks() {
			if err := d.addColumn(file.Schema().Columns()[i][0], chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *cellDigest) addColumn(name string, chunk parquetgo.ColumnChunk) error {
	reader := parquetgo.NewColumnChunkValueReader(chunk)
	defer reader.Close()
	column, values, number := xxhash.Sum64String(name), make([]parquetgo.Value, 1024), []byte(nil)
	for {
		n, err := reader.ReadValues(values)
		for _, v := range values[:n] {
			switch {
			case v.IsNull():
			case v.Kind() == parquetgo.Int64:
				number = strconv.AppendInt(number[:0], v.Int64(), 10)
				d.add(column, number)
			default:
				d.add(column, v.ByteArray())
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// moreColumns stores the same number of rows, narrow and wide. A growing schema gets its columns in ten versions.
func (r *rig) moreColumns(b *testing.B) {
	entryOf := func(name string, w wideRows, settings harness.Env) entry {
		return lessStarts(b, 1, entry{name: name, gigabytes: w.gigabytes, run: func() figures {
			group := harness.Name(b)
			cost := r.once(b, r.wideSink(w, group), settings)
			_, cost.stored = r.checkWide(b, "/"+group, w)
			return cost
		}})
	}
	rows := *lines / 100
	tenfold(b, "Ten times the columns, JSON to Parquet with a schema", "columns", 30, func(name string, n int) entry {
		w := r.fillWide(b, 1, rows, n, 1)
		return entryOf(name, w, harness.Env{"SLUICE_SINK_LAKE_SCHEMA": w.schemaFile(b)})
	})
	tenfold(b, "Ten times the columns, JSON to Parquet with a growing schema", "columns", 30, func(name string, n int) entry {
		return entryOf(name, r.fillWide(b, 1, rows, n, 10), harness.Env{"SLUICE_SINK_LAKE_EVOLVE": "true"})
	})
}
