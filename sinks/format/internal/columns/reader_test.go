package columns

import (
	"bytes"
	"io"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"sluice/internal/schema"
)

func TestNestedRowsComeBackAcrossRowGroups(t *testing.T) {
	root, err := schema.Parse(`{"type":"record","name":"R","fields":[{"name":"n","type":"int"},{"name":"items","type":["null",{"type":"array","items":
		{"type":"record","name":"I","fields":[{"name":"on","type":["null","boolean"]},{"name":"tags","type":{"type":"map","values":["null","double"]}}]}}]}]}`)
	if err != nil {
		t.Fatal(err)
	}
	var rows []byte
	encoder := schema.NewEncoder(root, false)
	for i := range 12_000 {
		body := []string{`{"n":1}`, `{"n":2,"items":[]}`, `{"n":1,"items":[{"on":true,"tags":{"a":1,"b":null}},{"tags":{}}]}`}[i%3]
		if rows, err = encoder.Append(rows, []byte(body)); err != nil {
			t.Fatal(err)
		}
	}
	var file bytes.Buffer
	w, err := NewTable(root, Codec{Codec: &parquet.Uncompressed}, false).NewWriter(&file, 40<<10)
	if err != nil || w.Write(rows) != nil || w.Close() != nil {
		t.Fatal("the file was not written")
	}

	r, err := NewReader(io.NewSectionReader(bytes.NewReader(file.Bytes()), 0, int64(file.Len())), format.Uncompressed)
	if err != nil {
		t.Fatal(err)
	} else if len(r.groups) < 2 {
		t.Fatal("the file has one row group")
	}
	var got []byte
	more, err := r.More()
	for ; more; more, err = r.More() {
		if got, err = r.AppendRow(got); err != nil {
			break
		}
	}
	if err != nil || !bytes.Equal(got, rows) {
		t.Fatalf("got %d bytes for %d, and %v", len(got), len(rows), err)
	}
}
