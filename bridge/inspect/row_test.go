package inspect

import (
	"testing"

	"sluice/internal/schema"
)

func TestARowReadsBackAsItsBody(t *testing.T) {
	for column, body := range map[string]string{
		`"boolean"`:                        `true`,
		`"int"`:                            `-7`,
		`"long"`:                           `9007199254740993`,
		`"float"`:                          `0.1`,
		`"double"`:                         `-2.5e+300`,
		`"string"`:                         `"é\n"`,
		`"bytes"`:                          `"AP8="`,
		`["null","long"]`:                  `null`,
		`["long","null"]`:                  `3`,
		`{"type":"array","items":"long"}`:  `[]`,
		`{"type":"map","values":"string"}`: `{"a":"b","":""}`,

		`{"type":"array","items":{"type":"record","name":"I","fields":[{"name":"x","type":["null","int"]}]}}`: `[{"x":1},{"x":null}]`,

		`{"type":"enum","name":"E","symbols":["A","B"]}`:                                        `"B"`,
		`{"type":"fixed","name":"F","size":2}`:                                                  `"AP8="`,
		`{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`:                      `-0.05`,
		`{"type":"fixed","name":"D","size":9,"logicalType":"decimal","precision":20,"scale":1}`: `12.5`,
		`{"type":"int","logicalType":"date"}`:                                                   `"2024-03-05"`,
		`{"type":"int","logicalType":"time-millis"}`:                                            `"07:08:09.123"`,
		`{"type":"long","logicalType":"time-micros"}`:                                           `"07:08:09.123456"`,
		`{"type":"long","logicalType":"timestamp-millis"}`:                                      `"2024-03-05T07:08:09.123Z"`,
		`{"type":"long","logicalType":"timestamp-micros"}`:                                      `"2024-03-05T07:08:09.123456Z"`,
		`{"type":"long","logicalType":"timestamp-nanos"}`:                                       `"2024-03-05T07:08:09.123456789Z"`,
		`{"type":"long","logicalType":"local-timestamp-millis"}`:                                `"2024-03-05T07:08:09.123"`,
		`{"type":"long","logicalType":"local-timestamp-micros"}`:                                `"2024-03-05T07:08:09.123456"`,
		`{"type":"long","logicalType":"local-timestamp-nanos"}`:                                 `"2024-03-05T07:08:09.123456789"`,
	} {
		columns, err := schema.Parse(`{"type":"record","name":"R","fields":[{"name":"v","type":` + column + `},{"name":"next","type":"int"}]}`)
		if err != nil {
			t.Fatal(column, err)
		}
		want := `{"v":` + body + `,"next":1}`
		if row, err := schema.NewEncoder(columns, false).Append(nil, []byte(want)); err != nil {
			t.Errorf("%s: %v", column, err)
		} else if got := rowJSON(columns, row); string(got) != want {
			t.Errorf("%s: got %s, want %s", column, got, want)
		}
	}
}

func TestIcebergsOwnTypesReadBack(t *testing.T) {
	columns := &schema.Type{Kind: schema.Record, Fields: []schema.Field{
		{Name: "price", Type: schema.TableDecimal(9, 2)},
		{Name: "id", Type: &schema.Type{Kind: schema.Fixed, Logical: "uuid", Size: 16}},
	}}
	row := append(schema.AppendLong(nil, -1250), "0123456789abcdef"...)
	if got, want := rowJSON(columns, row), `{"price":-12.50,"id":"30313233-3435-3637-3839-616263646566"}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
