// Package bindingtest has rows of every type that sluice gives an Iceberg table, for the tests that read such a table.
package bindingtest

// Schema is an Avro schema with a field of each type.
const Schema = `{"type": "record", "name": "Everything", "fields": [
  {"name": "id", "type": "long"},
  {"name": "flag", "type": ["null", "boolean"]},
  {"name": "small", "type": ["null", "int"]},
  {"name": "single", "type": ["null", "float"]},
  {"name": "ratio", "type": ["double", "null"]},
  {"name": "name", "type": ["null", "string"]},
  {"name": "user_agent", "sluice.source": "user-agent", "type": ["null", "string"]},
  {"name": "level", "type": {"type": "enum", "name": "Level", "symbols": ["info", "warn"]}, "default": "info"},
  {"name": "blob", "type": ["null", "bytes"]},
  {"name": "digest", "type": ["null", {"type": "fixed", "name": "Digest", "size": 3}]},
  {"name": "price", "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}]},
  {"name": "total", "type": ["null", {"type": "fixed", "name": "Total", "size": 8, "logicalType": "decimal", "precision": 18, "scale": 4}]},
  {"name": "huge", "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 5}]},
  {"name": "born", "type": ["null", {"type": "int", "logicalType": "date"}]},
  {"name": "at", "type": ["null", {"type": "long", "logicalType": "timestamp-millis"}]},
  {"name": "seen", "type": ["null", {"type": "long", "logicalType": "timestamp-micros"}]},
  {"name": "wall", "type": ["null", {"type": "long", "logicalType": "local-timestamp-millis"}]},
  {"name": "tags", "type": ["null", {"type": "array", "items": "string"}]},
  {"name": "counts", "type": ["null", {"type": "map", "values": ["null", "long"]}]},
  {"name": "place", "type": ["null", {"type": "record", "name": "Place", "fields": [
    {"name": "country", "type": "string"},
    {"name": "stops", "type": {"type": "array", "items": {"type": "record", "name": "Stop", "fields": [{"name": "n", "type": "int"}]}}, "default": []}
  ]}]}
]}`

// TimeField is a field of the one type that Schema lacks, since Spark 3 reads no table that has it.
const TimeField = `{"name": "opens", "type": ["null", {"type": "int", "logicalType": "time-millis"}]}`

// Bodies returns bodies that fit Schema: one with plain values, one with negative and empty ones, and one with none but its id.
func Bodies() []string {
	return []string{
		`{"id": 0, "flag": true, "small": 7, "single": 1.5, "ratio": 0.1, "name": "Zoë", "user-agent": "curl", "level": "warn",
		  "blob": "AAEC", "digest": "/wAB", "price": 12.34, "total": "12345678901234.5678", "huge": "1234567890123456789012345.67891",
		  "born": "2024-02-29", "at": 1709622489123, "seen": "2024-03-05T07:08:09.123456Z", "wall": "2024-03-05T07:08:09.123",
		  "tags": ["a", "b"], "counts": {"x": 1, "y": null}, "place": {"country": "NL", "stops": [{"n": 1}, {"n": 2}]}}`,
		`{"id": 1, "flag": false, "small": -7, "single": -1.5, "ratio": -1e300, "name": "", "blob": "", "digest": "AAAA",
		  "price": -0.01, "total": -1, "huge": "-1234567890123456789012345.67891", "born": "1969-12-31", "at": "1969-12-31T23:59:59.999Z",
		  "seen": -1, "wall": 0, "tags": [], "counts": {}, "place": {"country": "a/b: c"}}`,
		`{"id": 2}`,
	}
}
