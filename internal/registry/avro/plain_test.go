package avro

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/value"
)

func TestUsualFieldsAreReadAsAllOthers(t *testing.T) {
	s, err := Compile(`{"type":"record","name":"R","fields":[{"name":"a","type":"string"},{"name":"b","type":["null","string"]},{"name":"c","type":"int"},
		{"name":"d","type":["long","null"]},{"name":"e","type":"double"},{"name":"f","type":"boolean"},{"name":"g","type":"null"},{"name":"h","type":["int","string"]},
		{"name":"i","type":{"type":"int","logicalType":"time-millis"}},{"name":"j","type":{"type":"long","logicalType":"timestamp-micros"}}]}`, nil)
	if err != nil {
		t.Fatal(err)
	}
	usual := 0
	rapid.Check(t, func(t *rapid.T) {
		body := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 2, 4, 6, 0x0f, 0x10, 'a', 0x80, 0xc3, 0xa9, 0xff, 0xff}), 0, 12).Draw(t, "body")
		for i, f := range s.root.fields {
			quick, general := parser{tree: &value.Tree{}, body: body}, parser{tree: &value.Tree{}, body: body}
			var err error
			if quick.usualFields(s.root.fields[i:i+1]) == 1 {
				usual++
				err = general.value(f.node, f.name, 1)
			}
			if err != nil || quick.at != general.at || !slices.Equal(quick.tree.Nodes, general.tree.Nodes) {
				t.Fatalf("%s of %x is %v up to %d, and should be %v up to %d, %v", f.name, body, quick.tree.Nodes, quick.at, general.tree.Nodes, general.at, err)
			}
		}
	})
	if usual == 0 {
		t.Error("no value was a usual one")
	}
}
