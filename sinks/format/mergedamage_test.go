package format

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

// mergeAlone returns the file that a piece becomes, or its damage.
func mergeAlone(t *testing.T, p Piece) ([]byte, *DamagedError) {
	m := NewMerger(nil, 64<<20).NewMerge()
	var out bytes.Buffer
	err := m.Add(p)
	if err == nil {
		err = m.Write(context.Background(), &out)
	}
	damage, isDamage := errors.AsType[*DamagedError](err)
	if err != nil && (!isDamage || damage.Name != p.Name) {
		t.Fatalf("%s: the error does not name it as damaged: %v", p.Name, err)
	}
	return out.Bytes(), damage
}

func TestAPieceMustHaveTheRecordsOfItsReceipt(t *testing.T) {
	for name, o := range everyKind() {
		p := storePieces(t, mustNew(t, o), requests(5), 5)[0]
		for _, p.Records = range []int64{0, 4, 5, 6} {
			mayHaveLineFeeds := o.Name == "text" && p.Records == 4
			if _, damage := mergeAlone(t, p); (damage == nil) != (p.Records == 5 || mayHaveLineFeeds) {
				t.Errorf("%s with 5 records and a receipt for %d: %v", name, p.Records, damage)
			}
		}
	}
}

func TestTheDamagedPieceIsNamed(t *testing.T) {
	for name, o := range everyKind() {
		pieces := storePieces(t, mustNew(t, o), requests(9), 3)
		data, _ := io.ReadAll(pieces[1].Content)
		if data = data[:len(data)-1]; o.Name == "parquet" { // in a page, which Add does not read
			data = append(data, '1')
			data[40] ^= 1
		}
		pieces[1] = pieceOf(pieces[1].Name, data, 3)
		err := newMerge(t, pieces...).Write(t.Context(), io.Discard)
		if damage, ok := errors.AsType[*DamagedError](err); !ok || damage.Name != pieces[1].Name {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAPieceMustBeWhatItsNameSays(t *testing.T) {
	for _, name := range []string{"sequence", "avro", "parquet"} {
		p := storePieces(t, mustNew(t, Options{Name: name, Codec: "snappy"}), requests(1), 1)[0]
		for _, p.Name = range []string{strings.Replace(p.Name, ".snappy", "", 1), strings.Replace(p.Name, ".snappy", ".zst", 1), "p.txt.gz", "p.orc"} {
			if _, damage := mergeAlone(t, p); damage == nil {
				t.Errorf("%s in snappy was read as %s", name, p.Name)
			}
		}
	}
}

func TestACutParquetPieceIsDamaged(t *testing.T) {
	f := mustNew(t, Options{Name: "parquet", Codec: "snappy"})
	whole := store(t, f, requests(4), 400)
	for at := range whole {
		if _, damage := mergeAlone(t, pieceOf(f.Extension(), whole[:at], 4)); damage == nil {
			t.Errorf("cut to %d of %d bytes, it was merged", at, len(whole))
		}
	}
}

func TestAPageThatFailsItsChecksumIsDamage(t *testing.T) {
	for name, o := range everyKind() {
		if o.Name != "parquet" {
			continue
		}
		f := mustNew(t, o)
		whole := store(t, f, requests(40), BlockSize)
		file, err := parquet.OpenFile(bytes.NewReader(whole), int64(len(whole)))
		must(t, err)
		for _, column := range file.Metadata().RowGroups[0].Columns {
			chunk := column.MetaData
			ends := []int64{cmp.Or(chunk.DictionaryPageOffset, chunk.DataPageOffset) + chunk.TotalCompressedSize}
			if chunk.DictionaryPageOffset != 0 {
				ends = append(ends, chunk.DataPageOffset)
			}
			for _, end := range ends {
				flipped := bytes.Clone(whole)
				flipped[end-1] ^= 1
				if _, damage := mergeAlone(t, pieceOf(f.Extension(), flipped, 40)); damage == nil || !errors.Is(damage, parquet.ErrCorrupted) {
					t.Errorf("%s, in %s: got %v", name, chunk.PathInSchema, damage)
				}
			}
		}
	}
}

// This is for the formats whose framing sluice parses. A flipped byte of a value
// or a name may go unnoticed, where the format has no checksum: the receipt has one.
func TestCutOrFlippedBytesNeverPanicOrAllocateMuch(t *testing.T) {
	allocated := func() uint64 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.TotalAlloc
	}
	for name, o := range everyKind() {
		if o.Name == "parquet" || o.Name == "json" || o.Name == "avro" && o.Schema == "" {
			continue // read by the library, or by the same code as another
		}
		f := mustNew(t, o)
		whole := store(t, f, requests(4), 400)
		for at := 0; at < len(whole); at += 1 + at%3 {
			if _, damage := mergeAlone(t, pieceOf(f.Extension(), whole[:at], 4)); damage == nil {
				t.Errorf("%s cut to %d of %d bytes was merged", name, at, len(whole))
			}
			flipped := bytes.Clone(whole)
			flipped[at] ^= []byte{0x01, 0x40, 0x80, 0xff}[at/2%4]
			before := allocated()
			merged, damage := mergeAlone(t, pieceOf(f.Extension(), flipped, 4))
			if used := allocated() - before; used > 32<<20 {
				t.Errorf("%s with byte %d flipped took %d bytes", name, at, used)
			}
			if damage != nil {
				continue
			}
			if count, exact, err := Count(f.Extension(), int64(len(merged)), bytes.NewReader(merged)); err != nil || exact && count != 4 {
				t.Errorf("%s with byte %d flipped gave %d records, %v", name, at, count, err)
			}
		}
	}
}

type failingDisk struct {
	io.ReaderAt
	err *error
}

func (d failingDisk) ReadAt(b []byte, offset int64) (int, error) {
	if *d.err != nil {
		return 0, *d.err
	}
	return d.ReaderAt.ReadAt(b, offset)
}

func TestAFailingDiskIsNoDamage(t *testing.T) {
	for name, o := range everyKind() {
		var failure error
		p := storePieces(t, mustNew(t, o), requests(1), 1)[0]
		p.Content = io.NewSectionReader(failingDisk{p.Content, &failure}, 0, p.Content.Size())
		m := newMerge(t, p)
		failure = errors.New("input/output error")
		err := m.Write(t.Context(), io.Discard)
		if _, isDamage := errors.AsType[*DamagedError](err); isDamage || !errors.Is(err, failure) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// FuzzMerge is for the formats whose framing sluice parses.
func FuzzMerge(f *testing.F) {
	for _, o := range everyKind() {
		if o.Name != "parquet" {
			format := mustNew(f, o)
			f.Add(format.Extension(), store(f, format, requests(5), 400), uint8(5))
		}
	}
	var fields, members []string
	for i, plain := range plainShapes {
		name := string(rune('a' + i))
		fields = append(fields, name, `["null",{"type":"array","items":`+strings.Replace(plain.kind, "NAME", name, 1)+`}]`)
		members = append(members, `"`+name+`":[`+strings.Join(plain.values, ",")+`]`)
	}
	format := mustNew(f, typed("avro", fields...))
	f.Add(format.Extension(), store(f, format, []*kgo.Record{record("{" + strings.Join(members, ",") + "}"), record("{}")}, 1), uint8(2))
	f.Fuzz(func(t *testing.T, name string, data []byte, records uint8) {
		if formatOf(name) == "parquet" {
			t.Skip("the library is given only what sluice wrote")
		}
		merged, damage := mergeAlone(t, pieceOf(name, data, int(records)))
		if damage != nil {
			return
		}
		if _, damage := mergeAlone(t, pieceOf(name, merged, int(records))); damage != nil {
			t.Fatalf("the merged file cannot be merged again: %v", damage)
		}
	})
}
