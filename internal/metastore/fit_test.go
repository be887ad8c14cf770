package metastore

import (
	"maps"
	"strings"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/internal/hivetable"
	"sluice/internal/schema"
)

func targetOf(t testing.TB, format hivetable.Format, fields string) *target {
	t.Helper()
	text := `{"type":"record","name":"R","fields":[` + fields + `]}`
	root, err := schema.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	files := hivetable.Files{Format: format, Schema: schema.Schema{Text: text, Root: root}, Location: "file:///logs", Levels: []string{"dt"}}
	want, err := hivetable.New("logs", files, hivetable.Hive)
	if err != nil {
		t.Fatal(err)
	}
	target, err := newTarget(want)
	if err != nil {
		t.Fatal(err)
	}
	return target
}

const id = `{"name":"id","type":"long"}`

func TestMisfits(t *testing.T) {
	for want, change := range map[string]func(*hms.Table){
		"it is transactional":      func(t *hms.Table) { t.Parameters["transactional"] = "TRUE" },
		"it is a view":             func(t *hms.Table) { t.TableType = "MATERIALIZED_VIEW" },
		"it is stored by a.Class":  func(t *hms.Table) { t.Parameters["storage_handler"] = "a.Class" },
		"it has no storage format": func(t *hms.Table) { t.Sd = nil },
		"it is skewed":             func(t *hms.Table) { t.Sd.SkewedInfo = &hms.SkewedInfo{SkewedColNames: []string{"id"}} },
		"come from avro.schema.url": func(t *hms.Table) {
			t.Parameters = map[string]string{"avro.schema.url": "file:///schema"}
		},
		"cannot take the files' fields": func(t *hms.Table) { t.Parameters[avroLiteral] = "{" },
		"schema.part.0 is missing":      func(t *hms.Table) { t.Parameters[sparkParts] = "1" },
	} {
		target := targetOf(t, hivetable.Avro, id)
		table := target.definition("ann")
		change(table)
		if _, err := target.fit(table); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHiveAndSparkMustBothLookAtTheFiles(t *testing.T) {
	for engine, move := range map[string]func(*hms.StorageDescriptor){
		"Hive":  func(sd *hms.StorageDescriptor) { sd.Location = "file:/other" },
		"Spark": func(sd *hms.StorageDescriptor) { sd.SerdeInfo.Parameters[sparkPath] = "file:/other" },
	} {
		target := targetOf(t, hivetable.JSON, id)
		table := target.definition("ann")
		move(table.Sd)
		if _, err := target.fit(table); err == nil || !strings.Contains(err.Error(), "its location is file:/other") {
			t.Errorf("moved for %s: %v", engine, err)
		}
	}
}

func TestAJSONTableThatHiveMadeGrowsAndStaysHives(t *testing.T) {
	table := targetOf(t, hivetable.JSON, id).definition("ann")
	table.Parameters, table.Sd.SerdeInfo.Parameters = map[string]string{"EXTERNAL": "TRUE"}, nil
	f, err := targetOf(t, hivetable.JSON, id+`,{"name":"n","type":"int"}`).fit(table)
	if err != nil || len(f.columns) != 2 || !maps.Equal(f.properties, table.Parameters) {
		t.Errorf("got %+v, %v", f, err)
	}
}

func TestAnyColumnsFitTextFiles(t *testing.T) {
	target := targetOf(t, hivetable.Text, `{"name":"line","type":"string"}`)
	table := target.definition("ann")
	table.Sd.Cols = []*hms.FieldSchema{{Name: "level", Type: "int"}, {Name: "message", Type: "string"}}
	if f, err := target.fit(table); err != nil || f.needsChange() || len(f.missing) > 0 {
		t.Errorf("got %+v, %v", f, err)
	}
}

func TestOnlySparkGetsFieldsThatHoldAnyJSON(t *testing.T) {
	table := targetOf(t, hivetable.JSON, id).definition("ann")
	f, err := targetOf(t, hivetable.JSON, id+`,{"name":"free","type":{"type":"string","sluice.json":true}}`).fit(table)
	if err != nil || len(f.columns) != 1 || len(f.missing) != 1 || !strings.Contains(f.properties[sparkPart+"0"], `"free"`) {
		t.Errorf("got %+v, %v", f, err)
	}
}

func FuzzSparkSchemaInParts(f *testing.F) {
	f.Add("é", uint16(9000), "2")
	f.Fuzz(func(t *testing.T, text string, times uint16, count string) {
		properties := map[string]string{sparkSchema: "old", sparkPart + "7": "old", "other": "kept"}
		text = strings.Repeat(string([]rune(text[:min(len(text), 8)])), int(times))
		writeSparkSchema(properties, text)
		if back, err := readSparkSchema(properties); back != text || err != nil || properties["other"] != "kept" {
			t.Errorf("%d bytes came back as %d: %v", len(text), len(back), err)
		}
		for value := range maps.Values(properties) {
			if len([]rune(value)) > sparkPartLength || value == "old" && text != "old" {
				t.Errorf("it has the part %.20q of %d bytes", value, len(value))
			}
		}
		properties[sparkParts] = count
		if back, _ := readSparkSchema(properties); !strings.HasPrefix(text, back) {
			t.Errorf("with %q parts it is %.20q", count, back)
		}
	})
}
