package format

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// BenchmarkMerge has 864 files of 50 requests. Its speed is in bytes of their bodies.
func BenchmarkMerge(b *testing.B) {
	records, size := requests(864*50), 0
	for _, r := range records {
		size += len(r.Value)
	}
	for _, name := range slices.Sorted(maps.Keys(everyKind())) {
		b.Run(name, func(b *testing.B) {
			f := mustNew(b, everyKind()[name])
			pieces, atOnce := onDisk(b, storePieces(b, f, records, 50)), float64(len(store(b, f, records, BlockSize)))
			var merged int64
			b.SetBytes(int64(size))
			for b.Loop() {
				merged = sizeOfMerge(b, pieces)
			}
			b.ReportMetric(100*float64(sizeOf(pieces))/atOnce, "%pieces")
			b.ReportMetric(100*float64(merged)/atOnce, "%merged")
		})
	}
}

// onDisk moves pieces out of memory.
func onDisk(t testing.TB, pieces []Piece) []Piece {
	file, err := os.Create(filepath.Join(t.TempDir(), "pieces"))
	must(t, err)
	t.Cleanup(func() { file.Close() })
	var at int64
	for i, p := range pieces {
		size, err := io.Copy(file, p.Content)
		must(t, err)
		pieces[i].Content, at = io.NewSectionReader(file, at, size), at+size
	}
	return pieces
}

func sizeOf(pieces []Piece) (size int64) {
	for _, p := range pieces {
		size += p.Content.Size()
	}
	return size
}

func sizeOfMerge(t testing.TB, pieces []Piece) int64 {
	out := countingWriter{Writer: io.Discard}
	must(t, newMerge(t, pieces...).Write(t.Context(), &out))
	return out.n
}

// thoseThatJoin returns the first pieces, as many as one merge takes.
func thoseThatJoin(t failer, pieces []Piece) []Piece {
	m := newMerge(t)
	for _, p := range pieces {
		err := m.Add(p)
		if errors.Is(err, ErrCannotJoin) {
			break
		}
		must(t, err)
	}
	return m.pieces
}

// peakOf returns by how much the live heap grows while work runs, as frequent collections find it.
func peakOf(work func()) (peak uint64) {
	defer debug.SetGCPercent(debug.SetGCPercent(10))
	live := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	runtime.GC()
	before, done := live(), make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for {
		select {
		case <-done:
			return max(peak, before) - before
		case <-time.After(time.Millisecond):
			peak = max(peak, live())
		}
	}
}

// sparseRows has bodies for wideSchema, each with some of its columns.
func sparseRows(count, columns, present int) []*kgo.Record {
	random, records := rand.New(rand.NewPCG(1, 2)), make([]*kgo.Record, count)
	for i := range records {
		members, first := make([]string, present), random.IntN(columns-present+1)
		for m := range members {
			members[m] = fmt.Sprintf(`"c%d":%d`, first+m, random.Uint32())
		}
		records[i] = record("{" + strings.Join(members, ",") + "}")
	}
	return records
}

// mergeLoads are the most that a merge is given. Each returns pieces, which are repeated up to 128 MiB or 10,000.
var mergeLoads = map[string]func(failer, Options) []Piece{
	"tiny":  func(t failer, o Options) []Piece { return storePieces(t, mustNew(t, o), requests(10_000), 10) },
	"large": func(t failer, o Options) []Piece { return storePieces(t, mustNew(t, o), requests(800_000), 800_000) },
	"records of 10 MB": func(t failer, o Options) []Piece {
		random, body := rand.New(rand.NewPCG(1, 2)), make([]byte, 10_000_000)
		for i := range body {
			body[i] = byte('0' + random.IntN(64))
		}
		return storePieces(t, mustNew(t, o), []*kgo.Record{record(string(body)), record("small"), record(string(body[1:]))}, 3)
	},
	"1000 full columns": func(t failer, o Options) []Piece {
		o.Schema = wideSchema("c", 1000)
		return storePieces(t, mustNew(t, o), sparseRows(4000, 1000, 1000), 4000)
	},
	"1000 sparse columns": func(t failer, o Options) []Piece {
		o.Schema = wideSchema("c", 1000)
		return storePieces(t, mustNew(t, o), sparseRows(20_000, 1000, 10), 20_000)
	},
	"10 columns and 1000": func(t failer, o Options) []Piece {
		o.Schema = wideSchema("c", 10)
		narrow := storePieces(t, mustNew(t, o), sparseRows(20_000, 10, 10), 20_000)
		o.Schema = wideSchema("c", 1000)
		return append(narrow, storePieces(t, mustNew(t, o), sparseRows(1, 1000, 1000), 1)...)
	},
}

// BenchmarkMergeMemory gives the peaks with 64 MiB for assembling files. Run it with -benchtime 1x.
func BenchmarkMergeMemory(b *testing.B) {
	for _, load := range slices.Sorted(maps.Keys(mergeLoads)) {
		for _, name := range []string{"text", "sequence", "avro", "parquet"} {
			if strings.Contains(load, "columns") && name != "avro" && name != "parquet" {
				continue
			}
			b.Run(load+"/"+name, func(b *testing.B) {
				some := onDisk(b, mergeLoads[load](b, Options{Name: name, Codec: "zstd", Memory: 64 << 20}))
				pieces := thoseThatJoin(b, slices.Repeat(some, min(int(128<<20/sizeOf(some)), 10_000/len(some))))
				var merged int64
				var peak uint64
				for b.Loop() {
					peak = peakOf(func() { merged = sizeOfMerge(b, pieces) })
				}
				b.ReportMetric(float64(len(pieces)), "pieces")
				b.ReportMetric(float64(sizeOf(pieces))/(1<<20), "MiB-in")
				b.ReportMetric(float64(merged)/(1<<20), "MiB-out")
				b.ReportMetric(float64(peak)/(1<<20), "MiB-peak")
			})
		}
	}
}
