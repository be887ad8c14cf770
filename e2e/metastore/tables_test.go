package metastore_test

import (
	"fmt"
	"reflect"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/internal/hivetable"
	"sluice/internal/metastore"
)

func createsEachFormat(s *scene) {
	database := s.Database(s)
	for _, s.format = range []hivetable.Format{hivetable.Text, hivetable.JSON, hivetable.Sequence, hivetable.Avro, hivetable.Parquet} {
		s.name = database + "." + string(s.format)
		if state, err := s.catalog.Inspect(s.Context(), s.want(first)); err != nil || state.Exists || s.Table(s, s.name) != nil {
			s.Fatalf("%s before: %+v, %v", s.format, state, err)
		}
		if s.ensure(first).Exists {
			s.Errorf("%s is said to have existed", s.format)
		}
		created := s.Table(s, s.name)
		if created.TableType != "EXTERNAL_TABLE" || created.Parameters["external.table.purge"] != "" || created.Parameters["transactional"] != "" {
			s.Errorf("%s is a %s with %v", s.format, created.TableType, created.Parameters)
		}
		s.requireColumns("id bigint", "user struct<name:string>")
		requireEqual(s, "the keys", harness.ColumnsOf(created.PartitionKeys), []string{"dt string", "hour string"})
		if state := s.ensure(first); !state.Exists || len(state.MissingColumns) > 0 || !reflect.DeepEqual(created, s.Table(s, s.name)) {
			s.Errorf("%s again: %+v", s.format, state)
		}
	}
}

func needsItsDatabase(s *scene) {
	s.name = "absent.logs"
	_, err := s.catalog.Inspect(s.Context(), s.want(first))
	requireError(s, err, "CREATE DATABASE absent", s.URL)
	_, err = s.catalog.Ensure(s.Context(), s.want(first))
	requireError(s, err, "CREATE DATABASE absent")

	s.name = "without_a_database"
	s.ensure(first)
	if s.Table(s, "default."+s.name) == nil {
		s.Error("the table is not in the database default")
	}
}

func columnsGrow(s *scene) {
	database := s.Database(s)
	for _, s.format = range []hivetable.Format{hivetable.JSON, hivetable.Avro, hivetable.Parquet} {
		s.name = database + "." + string(s.format)
		s.ensure(first)
		s.add("dt=1/hour=1", "dt=1/hour=2")
		s.alter(func(t *hms.Table) {
			t.Parameters["comment"], t.Sd.Cols[0].Comment = "ours", "the id"
			t.Sd.Cols = append(t.Sd.Cols, &hms.FieldSchema{Name: "extra", Type: "map<int,varchar(9)>"})
		})
		state, err := s.catalog.Inspect(s.Context(), s.want(second))
		harness.Must(s, err)
		requireEqual(s, "the missing columns", state.MissingColumns, []string{"tags"})
		requireEqual(s, "the columns that were missing", s.ensure(second).MissingColumns, []string{"tags"})

		grown := s.Table(s, s.name)
		requireEqual(s, "the columns that an older schema misses", s.ensure(first).MissingColumns, nil)
		s.add("dt=1/hour=3")
		s.requireColumns("id bigint", "user struct<name:string>", "extra map<int,varchar(9)>", "tags array<string>")
		if grown.Parameters["comment"] != "ours" || grown.Sd.Cols[0].Comment != "the id" || !reflect.DeepEqual(grown, s.Table(s, s.name)) {
			s.Errorf("%s has lost something: %v", s.format, grown)
		}
		if second := grown.Parameters["avro.schema.literal"] + grown.Parameters["spark.sql.sources.schema.part.0"]; s.format != hivetable.Parquet && !strings.Contains(second, `"tags"`) {
			s.Errorf("%s has %v", s.format, grown.Parameters)
		}
	}
}

func structsGrow(s *scene) {
	s.ensure(second)
	s.add("dt=1/hour=1")
	state, err := s.catalog.Ensure(s.Context(), s.want(nested))
	requireEqual(s, "the missing columns", state.MissingColumns, []string{"User.age", "late"})
	if s.version != local.Hive2 {
		harness.Must(s, err)
		s.requireColumns("id bigint", "user struct<name:string,age:int>", "tags array<string>", "late double")
		return
	}
	requireEqual(s, "the refused columns", requireType[*metastore.GrowthError](s, err).Columns, []string{"User.age"})
	requireError(s, err, "disallow.incompatible.col.type.changes=false")
	s.requireColumns("id bigint", "user struct<name:string>", "tags array<string>", "late double")

	s.Metastore = harness.StartMetastore(s, local.MetastoreOptions{Version: s.version,
		Properties: map[string]string{"hive.metastore.disallow.incompatible.col.type.changes": "false"}})
	s.catalog, s.name = s.another(), "cured"
	s.ensure(second)
	s.add("dt=1/hour=1")
	s.ensure(nested)
	s.requireColumns("id bigint", "user struct<name:string,age:int>", "tags array<string>", "late double")
}

// partitionsHeal starts from what a crash leaves between the table's change and that of its partitions.
func partitionsHeal(s *scene) {
	s.ensure(first)
	s.add("dt=1/hour=1", "dt=1/hour=2")
	s.alter(func(t *hms.Table) {
		t.Sd.Cols = append(t.Sd.Cols, &hms.FieldSchema{Name: "tags", Type: "array<string>"})
	})
	if stale := s.PartitionDefinitions(s, s.name)["dt=1/hour=1"]; len(stale.Sd.Cols) != 2 {
		s.Fatalf("the partition has followed by itself: %v", stale.Sd.Cols)
	}
	s.catalog = s.another()
	requireEqual(s, "the missing columns", s.ensure(second).MissingColumns, nil)
	s.requireColumns("id bigint", "user struct<name:string>", "tags array<string>")
}

func wide(columns int) string {
	fields := first
	for i := range columns {
		fields += fmt.Sprintf(`,{"name":"column_number_%d","type":["null","string"]}`, i)
	}
	return fields
}

func longSchemasAreReported(s *scene) {
	s.format = hivetable.JSON // whose second schema is split into parts
	s.ensure(first)
	s.ensure(wide(900))
	if got := len(s.Columns(s, s.name)); got != 902 || len(s.ensure(wide(900)).MissingColumns) > 0 {
		s.Errorf("%d columns", got)
	}
	_, err := s.catalog.Ensure(s.Context(), s.want(first+`,{"name":"deep","type":{"type":"record","name":"D","fields":[`+
		`{"name":"`+strings.Repeat("x", 33000)+`","type":"int"}]}}`))
	requireError(s, requireType[*metastore.GrowthError](s, err), "the columns deep", "fewer fields")

	s.format, s.name = hivetable.Avro, s.name+"_avro"
	_, err = s.catalog.Ensure(s.Context(), s.want(wide(900)))
	requireError(s, err, "cannot create", "parquet in place of avro")
	s.ensure(wide(300))
	_, err = s.catalog.Ensure(s.Context(), s.want(wide(900)))
	requireError(s, requireType[*metastore.GrowthError](s, err), "column_number_300", "parquet in place of avro")
	if len(err.Error()) > 1500 || s.add("dt=1/hour=1") != 1 || len(s.Columns(s, s.name)) != 302 {
		s.Errorf("after %.2000s the table has %d columns", err, len(s.Columns(s, s.name)))
	}
}

func tableWithoutKeys(s *scene) {
	s.levels = nil
	s.mkdirs("")
	s.ensure(first)
	s.ensure(second)
	s.requireColumns("id bigint", "user struct<name:string>", "tags array<string>")
	if properties := s.Table(s, s.name).Parameters; properties["totalSize"]+properties["numFiles"]+properties["numRows"] != "" {
		s.Errorf("it has sizes that will be stale: %v", properties)
	}
	missing, err := s.catalog.Unregistered(s.Context(), s.want(first), []string{""})
	if added := s.add(""); added != 0 || len(missing) > 0 || err != nil {
		s.Errorf("added %d, missing %q, %v", added, missing, err)
	}
}

func misfitsAreLeftAlone(s *scene) {
	s.ensure(first)
	model, number := s.Table(s, s.name), 0
	for want, change := range map[string]func(*hms.Table){
		"its location is file:":                func(t *hms.Table) { t.Sd.Location += "/below" },
		"its partition keys are (hour, dt)":    func(t *hms.Table) { t.PartitionKeys = []*hms.FieldSchema{t.PartitionKeys[1], t.PartitionKeys[0]} },
		"parquet files need":                   func(t *hms.Table) { t.Sd.InputFormat = "org.apache.hadoop.mapred.TextInputFormat" },
		"id is int, and the files have bigint": func(t *hms.Table) { t.Sd.Cols[0].Type = "int" },
		"User.name is binary":                  func(t *hms.Table) { t.Sd.Cols[1].Type = "struct<name:binary>" },
		"it has buckets":                       func(t *hms.Table) { t.Sd.BucketCols, t.Sd.NumBuckets = []string{"id"}, 4 },
		"it is a table of ICEBERG":             func(t *hms.Table) { t.Parameters["table_type"] = "ICEBERG" },
		"Spark made it USING delta":            func(t *hms.Table) { t.Parameters["spark.sql.sources.provider"] = "delta" },
		"it is a view": func(t *hms.Table) {
			t.TableType, t.Parameters, t.Sd.Location, t.ViewOriginalText = "VIRTUAL_VIEW", nil, "", "SELECT 1"
		},
	} {
		other := s.Table(s, model.DbName+"."+model.TableName)
		number++
		other.TableName, other.ID = fmt.Sprint("misfit", number), nil
		change(other)
		s.Do(s, func(c *hms.ThriftHiveMetastoreClient) error { return c.CreateTable(s.Context(), other) })
		s.name = other.DbName + "." + other.TableName
		before := s.Table(s, s.name)

		_, inspecting := s.catalog.Inspect(s.Context(), s.want(second))
		_, ensuring := s.catalog.Ensure(s.Context(), s.want(second))
		_, adding := s.catalog.AddPartitions(s.Context(), s.want(second), s.mkdirs("dt=1/hour=1"))
		for _, err := range []error{inspecting, ensuring, adding} {
			requireError(s, requireType[*metastore.MisfitError](s, err), s.name, want)
		}
		if !reflect.DeepEqual(before, s.Table(s, s.name)) || len(s.partitionNames()) > 0 {
			s.Errorf("it was changed, although %s", want)
		}
	}
}
