package format

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

func pieceOf(name string, data []byte, records int) Piece {
	return Piece{name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), int64(records)}
}

// storePieces stores records in files of so many each.
func storePieces(t failer, f Format, records []*kgo.Record, each int) (pieces []Piece) {
	for some := range slices.Chunk(records, each) {
		pieces = append(pieces, pieceOf(fmt.Sprint("piece-", len(pieces), f.Extension()), store(t, f, some, BlockSize), len(some)))
	}
	return pieces
}

func newMerge(t failer, pieces ...Piece) *Merge {
	m := NewMerger(nil, 64<<20).NewMerge()
	for _, p := range pieces {
		must(t, m.Add(p))
	}
	return m
}

func written(t failer, m *Merge) []byte {
	var out bytes.Buffer
	must(t, m.Write(context.Background(), &out))
	return out.Bytes()
}

// withoutMarker takes the sync markers, which are random, out of a sequence file.
func withoutMarker(f Format, data []byte) []byte {
	return bytes.ReplaceAll(data, data[len(f.(*sequence).header):][:len(syncMarker{})], nil)
}

func drawOptions(t *rapid.T, name string) Options {
	codecs := slices.DeleteFunc(slices.Clone(codecNames), func(codec string) bool { return name == "avro" && codec == "lz4" })
	return Options{
		Name: name, Codec: rapid.SampledFrom(codecs).Draw(t, "codec"), Memory: 64 << 20,
		TextValues: rapid.Bool().Draw(t, "Text"), Int96: rapid.Bool().Draw(t, "INT96"),
	}
}

func TestMergedFileIsTheOneWrittenAtOnce(t *testing.T) {
	anyBytes := rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) }),
		rapid.SampledFrom([][]byte{nil, {}, []byte("a\nb\n"), bytes.Repeat([]byte("long"), 1100)}))
	for _, name := range []string{"text", "json", "sequence", "avro", "parquet"} {
		t.Run(name, func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				f := mustNew(t, drawOptions(t, name))
				var all []*kgo.Record
				var pieces []Piece
				for _, bodies := range rapid.SliceOfN(rapid.SliceOfN(anyBytes, 1, 5), 1, 4).Draw(t, "bodies") {
					var records []*kgo.Record
					for i, body := range bodies {
						r := record("", "h", string(body), "timestamp", fmt.Sprint(len(all)*1000003+i))
						r.Value, r.Offset, r.Headers = body, int64(len(all)+i), r.Headers[i%3:]
						records = append(records, r)
					}
					data := store(t, f, records, rapid.SampledFrom([]int{1, 100, BlockSize}).Draw(t, "block size"))
					all, pieces = append(all, records...), append(pieces, pieceOf("p"+f.Extension(), data, len(records)))
				}
				sameAsAtOnce(t, f, all, newMerge(t, pieces...))
			})
		})
	}
}

// sameAsAtOnce is for records that fit one block.
func sameAsAtOnce(t failer, f Format, records []*kgo.Record, m *Merge) {
	file, got := f.NewFile(), written(t, m)
	switch j := m.joiner.(type) { // the only random bytes
	case *avroJoiner:
		file.(*avroFile).marker = j.marker
	case *sequenceJoiner:
		file.(*sequenceFile).marker = j.marker
	}
	if want := store(t, withFile{f, file}, records, BlockSize); !bytes.Equal(got, want) {
		t.Fatal(fmt.Sprintf("merged\n%q\nat once\n%q", got, want))
	}
}

type withFile struct {
	Format
	file File
}

func (f withFile) NewFile() File { return f.file }

// parquetRows reads a file with the library.
func parquetRows(t failer, data []byte) (all []string) {
	r := parquet.NewReader(bytes.NewReader(data))
	for rows := make([]parquet.Row, 100); ; {
		n, err := r.ReadRows(rows)
		for _, row := range rows[:n] {
			var text []byte
			for _, v := range row {
				text = v.AppendBytes(append(text, '|', byte(v.Column()), byte(v.RepetitionLevel()), byte(v.DefinitionLevel())))
			}
			all = append(all, string(text))
		}
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
	}
}

func TestTinyPiecesBecomeAsSmallAsOneFile(t *testing.T) {
	records := requests(1500)
	for name, o := range everyKind() {
		if o.Name == "json" || o.Codec == "deflate" && (o.Name == "avro" || o.Name == "parquet") {
			continue // merged by the same code as another
		}
		f := mustNew(t, o)
		merged, atOnce := written(t, newMerge(t, storePieces(t, f, records, 10)...)), store(t, f, records, BlockSize)
		if len(merged) > len(atOnce)*101/100 {
			t.Errorf("%s: merged %d bytes, at once %d", name, len(merged), len(atOnce))
		}
		if count, _, err := Count(f.Extension(), int64(len(merged)), bytes.NewReader(merged)); err != nil || count != int64(len(records)) {
			t.Errorf("%s: %d records, %v", name, count, err)
		}
	}
}

func TestMergeOfManyPagesRowGroupsAndLargeRecords(t *testing.T) {
	records := requests(12_000)
	for i, r := range records[:8000] { // repeats in the sample, and then outgrows its dictionary
		r.Key = fmt.Appendf(nil, "%0300d", max(0, i-2000))
	}
	records = slices.Insert(records, 9000, record(strings.Repeat("large", largeBlock/4)), record(strings.Repeat("\xff", 2*largeBlock)))
	uncompressed := func(name string) []byte { return store(t, mustNew(t, Options{Name: name}), records, BlockSize) }
	wantParquet, wantAvro, wantLines := parquetRows(t, uncompressed("parquet")), readAvro(t, uncompressed("avro")), uncompressed("text")
	for name, o := range everyKind() {
		if o.Memory = 1; o.Schema != "" || o.Name == "json" || o.Codec == "deflate" && (o.Name == "avro" || o.Name == "parquet") {
			continue // merged by the same code as another
		}
		f := mustNew(t, o)
		merged := written(t, newMerge(t, storePieces(t, f, records, 8500)...))
		switch o.Name {
		case "parquet":
			if !slices.Equal(parquetRows(t, merged), wantParquet) {
				t.Errorf("%s: other rows came back", name)
			}
		case "avro":
			if !reflect.DeepEqual(readAvro(t, merged), wantAvro) {
				t.Errorf("%s: other rows came back", name)
			}
		case "sequence": // its blocks end at the same records
			if !bytes.Equal(withoutMarker(f, merged), withoutMarker(f, store(t, f, records, BlockSize))) {
				t.Errorf("%s: the file differs", name)
			}
		default:
			var got bytes.Buffer
			must(t, new(decompressor).copy(&got, pieceOf("", merged, 0).fromStart().r, newHadoopCodec(o.Codec).extension))
			if !bytes.Equal(got.Bytes(), wantLines) {
				t.Errorf("%s: other lines came back", name)
			}
		}
	}
}

func TestExtensionOf(t *testing.T) {
	for name, o := range everyKind() {
		if want := mustNew(t, o).Extension(); ExtensionOf("a.b/logs.gz.3-17"+want) != want {
			t.Errorf("%s: got %q, want %q", name, ExtensionOf("logs"+want), want)
		}
	}
	for _, name := range []string{"", "logs", "logs.gz", "logs.orc", "logs.txt.bz2", "logs.parquet.tmp"} {
		if got := ExtensionOf(name); got != "" {
			t.Errorf("%q has the extension %q", name, got)
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestWriteCanFailAndBeRepeated(t *testing.T) {
	records := requests(6000)
	for name, o := range everyKind() {
		if o.Codec != "snappy" {
			continue
		}
		m := newMerge(t, storePieces(t, mustNew(t, o), records, 1000)...)
		first := written(t, m)
		for _, failAt := range []int{0, len(first) / 2, len(first) - 1} {
			left, full := failAt, errors.New("the disk is full")
			err := m.Write(t.Context(), writerFunc(func(b []byte) (int, error) {
				if left -= len(b); left < 0 {
					return 0, full
				}
				return len(b), nil
			}))
			if err != full { //nolint:errorlint // it must not be wrapped
				t.Errorf("%s, at byte %d: got %v", name, failAt, err)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		writes := 0
		err := m.Write(ctx, writerFunc(func(b []byte) (int, error) {
			writes++
			cancel()
			return len(b), nil
		}))
		if err != context.Canceled || writes != 1 { //nolint:errorlint // it must not be taken for damage
			t.Errorf("%s: cancelled, it gave %v after %d writes", name, err, writes)
		}
		if !bytes.Equal(written(t, m), first) {
			t.Errorf("%s: the second file differs", name)
		}
	}
}

func TestMergeWaitsForTheSinksMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Options{Name: "parquet", Memory: 6 << 20}
		f := mustNew(t, o)
		m := NewMerger(f, 1<<30).NewMerge()
		must(t, m.Add(storePieces(t, f, requests(10), 10)[0]))

		file, blocks, _ := pack(t, f, requests(10), BlockSize)
		upload, uploaded := io.Pipe()
		var both sync.WaitGroup
		both.Go(func() { uploaded.CloseWithError(file.Assemble(uploaded, bytes.NewReader(blocks))) })
		synctest.Wait()
		var merged bytes.Buffer
		var err error
		both.Go(func() { err = m.Write(t.Context(), &merged) })
		if synctest.Wait(); merged.Len() > 0 {
			t.Error("the merge ran beside a file that has the memory")
		}
		want, _ := io.ReadAll(upload)
		if both.Wait(); err != nil || !bytes.Equal(merged.Bytes(), want) {
			t.Errorf("afterwards it gave %d bytes and %v", merged.Len(), err)
		}
	})
}
