package columns

import (
	"bytes"
	"io"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"sluice/internal/schema"
)

// FuzzPages changes the content of pages behind their checksums, which a changed file hardly ever passes.
func FuzzPages(f *testing.F) {
	root, err := schema.Parse(`{"type":"record","name":"R","fields":[{"name":"n","type":"int"},{"name":"items","type":["null",{"type":"array","items":
		{"type":"record","name":"I","fields":[{"name":"on","type":["null","boolean"]},{"name":"tags","type":{"type":"map","values":["null","double"]}}]}}]}]}`)
	if err != nil {
		f.Fatal(err)
	}
	var rows []byte
	for i := range 30 {
		body := []string{`{"n":1}`, `{"n":2,"items":[]}`, `{"n":1,"items":[{"on":true,"tags":{"a":1,"b":null}},{"tags":{}}]}`}[i%3]
		if rows, err = schema.NewEncoder(root, false).Append(rows, []byte(body)); err != nil {
			f.Fatal(err)
		}
	}
	var file bytes.Buffer
	w := NewTable(root, &parquet.Uncompressed, false).NewWriter(&file, rows, 1<<20)
	if w.Write(rows) != nil || w.Close() != nil {
		f.Fatal("the file was not written")
	}

	f.Add(uint8(0), uint8(0), []byte{})
	f.Add(uint8(2), uint8(4), []byte{0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, page, at uint8, change []byte) {
		r, err := NewReader(io.NewSectionReader(bytes.NewReader(file.Bytes()), 0, int64(file.Len())), format.Uncompressed, func(content []byte, _ int) ([]byte, error) {
			if page--; page == 255 && int(at) < len(content) {
				copy(content[at:], change)
			}
			return content, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		var got []byte
		more, err := r.More()
		for ; more; more, err = r.More() {
			start := len(got)
			if got, err = r.AppendRow(got); err != nil {
				break
			} else if _, rest, err := root.Widen(nil, got[start:], root); err != nil || len(rest) > 0 {
				t.Fatalf("the row %q would be given to a Writer: %v", got[start:], err)
			}
		}
		if len(change) == 0 && (err != nil || !bytes.Equal(got, rows)) {
			t.Fatalf("the whole file gave %q, %v", got, err)
		}
	})
}
