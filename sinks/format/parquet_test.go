package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"sluice/internal/schema"
)

func TestStoredSizeIsKnownBeforeTheFileIsAssembled(t *testing.T) {
	records := requests(30_000)
	for name, o := range everyKind() {
		if o.Codec == "deflate" || o.Codec == "lz4" || o.Name == "json" || o.Schema != "" && (o.Name != "parquet" || o.Codec != "snappy") {
			continue // measured by the same code as another
		} else if o.Name != "parquet" && o.Codec != "none" && o.Codec != "snappy" {
			continue // these count the bytes of their blocks, whatever the codec
		}
		for _, blockSize := range []int{BlockSize, 4 << 10} {
			f, tolerances := mustNew(t, o), []float64{0.001}
			if blockSize != BlockSize && (o.Name != "parquet" || o.Codec != "snappy") {
				continue
			} else if o.Name == "parquet" {
				tolerances = []float64{0.3, 0.05} // the first file teaches the next
			}
			for i, tolerance := range tolerances {
				file, blocks, stored := pack(t, f, records, blockSize)
				out := countingWriter{Writer: io.Discard}
				must(t, file.Assemble(&out, bytes.NewReader(blocks)))
				if math.Abs(float64(out.n)/float64(stored)-1) > tolerance {
					t.Errorf("%s in blocks of %d, file %d: said %d, stored %d", name, blockSize, i+1, stored, out.n)
				}
			}
		}
	}
}

func TestPackingQuicklyMakesTheSameFile(t *testing.T) {
	o, records := Options{Name: "parquet", Codec: "snappy", Memory: 64 << 20}, requests(8_000)
	file, compressed, wantStored := pack(t, mustNew(t, o), records, BlockSize)
	var want, got bytes.Buffer
	must(t, file.Assemble(&want, bytes.NewReader(compressed)))

	file, blocks, stored := packWith(t, PackQuickly, mustNew(t, o), records, BlockSize)
	must(t, file.Assemble(&got, bytes.NewReader(blocks)))
	if !bytes.Equal(got.Bytes(), want.Bytes()) || math.Abs(float64(stored)/float64(wantStored)-1) > 0.02 || len(blocks) < 2*len(compressed) {
		t.Errorf("%d bytes of blocks make a file of %d, said to be %d; compressed, those were %d, %d and %d",
			len(blocks), got.Len(), stored, len(compressed), want.Len(), wantStored)
	}
	blocks[len(blocks)/2] ^= 1
	if err := file.Assemble(io.Discard, bytes.NewReader(blocks)); !errors.Is(err, errSpillDamaged) {
		t.Errorf("with a byte changed: got %v", err)
	}
}

func TestRowGroupsFollowMemoryAndNotBlocks(t *testing.T) {
	records := requests(30_000)
	for memory, want := range map[int64]int{64 << 20: 1, 16 << 20: 3} {
		data := store(t, mustNew(t, Options{Name: "parquet", Memory: memory}), records, 2<<10)
		file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
		must(t, err)
		if got := len(file.RowGroups()); got != want || file.NumRows() != 30_000 {
			t.Errorf("in %d bytes: %d row groups, want %d; %d rows in %d bytes", memory, got, want, file.NumRows(), len(data))
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }

func TestAssemblyWaitsForMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := mustNew(t, Options{Name: "parquet", Memory: 20 << 20})
		var started atomic.Int32
		var files sync.WaitGroup
		release := make(chan struct{})
		for range 16 {
			file, blocks, _ := pack(t, f, requests(10), BlockSize)
			held := readerFunc(func([]byte) (int, error) {
				started.Add(1)
				<-release
				return 0, io.EOF
			})
			files.Go(func() {
				if err := file.Assemble(io.Discard, io.MultiReader(held, bytes.NewReader(blocks))); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		if n := started.Load(); n != 3 {
			t.Errorf("%d files of over 5 MiB each are being assembled in 20 MiB", n)
		}
		close(release)
		files.Wait()
	})
}

func TestDamagedScratchFailsTheFile(t *testing.T) {
	file, blocks, _ := pack(t, mustNew(t, Options{Name: "parquet"}), slices.Insert(requests(50), 25, record(strings.Repeat("x", largeBlock))), 1<<10)
	for _, at := range []int{0, 5, 100, len(blocks) / 2, len(blocks) - 1} {
		damaged := bytes.Clone(blocks)
		damaged[at] ^= 0x40
		if err := file.Assemble(io.Discard, bytes.NewReader(damaged)); !errors.Is(err, errSpillDamaged) {
			t.Errorf("byte %d changed: got %v", at, err)
		}
	}
	if err := file.Assemble(io.Discard, bytes.NewReader(blocks[:len(blocks)-1])); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("cut short: got %v", err)
	}
}

func TestLargeRecordsComeBackAmongSmallOnes(t *testing.T) {
	type row struct {
		Text     string   `parquet:"text" json:"text"`
		Optional *string  `parquet:"optional" json:"optional"`
		List     []string `parquet:"list,list" json:"list"`
	}
	o := typed("parquet", "text", `"string"`, "optional", `["null","string"]`, "list", `{"type":"array","items":"string"}`)
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(rapid.StringMatching(`[a-z]{2}`).Draw(t, "letters"), rapid.SampledFrom([]int{0, 1, 1, 3 << 10, BlockSize/2 + 1, BlockSize + 1}).Draw(t, "times"))
	})
	rapid.Check(t, func(t *rapid.T) {
		want := make([]row, rapid.IntRange(1, 6).Draw(t, "rows"))
		var records []*kgo.Record
		for i := range want {
			want[i] = row{text.Draw(t, "text"), rapid.Ptr(text, true).Draw(t, "optional"), append([]string{}, rapid.SliceOfN(text, 0, 2).Draw(t, "list")...)}
			body, _ := json.Marshal(want[i])
			records = append(records, record(string(body)))
		}
		o.Codec = rapid.SampledFrom([]string{"none", "snappy", "zstd"}).Draw(t, "codec")
		data := store(t, mustNew(t, o), records, rapid.SampledFrom([]int{1, BlockSize}).Draw(t, "block"))
		got, err := parquet.Read[row](bytes.NewReader(data), int64(len(data)))
		must(t, err)
		if !reflect.DeepEqual(got, want) {
			t.Fatal("other rows came back")
		}
	})
}

func TestManySchemasShareTheRoomForTrials(t *testing.T) {
	root, err := schema.Parse(`{"type": "record", "name": "Row", "fields": [{"name": "n", "type": "long"}]}`)
	must(t, err)
	sink, held := newParquetSink(Options{}), 0
	pack := func(size int) *estimator {
		f := sink.newFormat(root, appendValue)
		_, _, err := f.NewFile().Pack(new([]byte), make([]byte, size), size)
		must(t, err)
		return &f.sizes
	}
	for range 200 {
		held += len(pack(trialSize / 2).rows)
	}
	if held != maxGathered {
		t.Errorf("200 schemas hold %d bytes for their trials, want %d", held, maxGathered)
	}
	if pack(trialSize).ratio == 0 {
		t.Error("a block that needs no room was not tried")
	}
}

func TestManyColumnsDoNotMakeTinyRowGroups(t *testing.T) {
	data := store(t, mustNew(t, Options{Name: "parquet", Schema: wideSchema("c", 1000), Memory: 64 << 20}), sparseRows(3000, 1000, 10), BlockSize)
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	if got := len(file.RowGroups()); got != 1 {
		t.Errorf("%d row groups in %d bytes", got, len(data))
	}
}
