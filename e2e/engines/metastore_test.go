//go:build engines

package engines_test

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
	"sluice/internal/hivetable"
	"sluice/internal/metastore"
	"sluice/internal/schema"
)

const (
	olderOrder = `{"type":"record","name":"Order","fields":[{"name":"orderId","type":"long"},
		{"name":"state","type":{"type":"enum","name":"State","symbols":["new"]}},
		{"name":"buyer","type":{"type":"record","name":"Buyer","fields":[{"name":"name","type":"string"}]}}]}`
	newerOrder = `{"type":"record","name":"Order","fields":[{"name":"orderId","type":"long"},
		{"name":"state","type":{"type":"enum","name":"State","symbols":["new","paid"]}},
		{"name":"buyer","type":{"type":"record","name":"Buyer","fields":[{"name":"name","type":"string"},{"name":"zipCode","type":["null","int"],"default":null}]}},
		{"name":"giftNotes","type":["null",{"type":"array","items":"string"}],"default":null}]}`
)

// registeredSuite has tables in one real metastore, which Spark reads by name. Hive's readers get what is stored there.
type registeredSuite struct {
	kafka   *harness.Kafka
	hdfs    *harness.HDFS
	server  *harness.Metastore
	catalog *metastore.Catalog
	root    string
	env     harness.Env
	tables  []*registered
}

// registered is a sink and its table.
type registered struct {
	name, schema string
	files        hivetable.Files
	bySpark      string // the statement with which Spark creates it, if sluice does not
	sparkOnly    bool
	grows        bool
	want         []row
}

func TestTablesInAMetastore(t *testing.T) {
	kafka, hdfs := harness.Shared(t)
	s := &registeredSuite{kafka: kafka, hdfs: hdfs, server: hdfs.StartMetastore(t), root: hdfs.URL + "/" + harness.Name(t), env: kafka.Env()}
	var err error
	s.catalog, err = metastore.New(metastore.Options{Addresses: []string{s.server.URL}})
	harness.Must(t, err)
	defer s.catalog.Close()
	inMetastore := "-Dspark.hadoop.hive.metastore.uris=" + s.server.URL

	s.addWholeRecords(t)
	s.addOddValues(t)
	orders := s.addOrders(t)
	harness.MustRun(t, s.env, "run", "--once")
	t.Run("created", func(t *testing.T) {
		all := queries{}
		for _, table := range s.tables {
			if table.bySpark != "" {
				all[spark] = append(all[spark], query{name: table.name, statements: []string{"USE default", table.bySpark}})
			} else {
				s.register(t, table, all)
			}
		}
		all.check(t, inMetastore)
	})

	// One record joins an older one in its directory, and one gets a directory of its own.
	const newer = `{"orderId":2,"state":"paid","buyer":{"name":"Al","zipCode":7},"giftNotes":["x"]}`
	s.kafka.Produce(t, orders, recordAt(1, newer), recordAt(70, newer))
	for name := range s.env {
		if strings.HasSuffix(name, "_SCHEMA") {
			s.env[name] = saveFile(t, newerOrder)
		}
	}
	harness.MustRun(t, s.env, "run", "--once")
	t.Run("grown", func(t *testing.T) {
		all := queries{}
		for _, table := range s.tables {
			if table.grows {
				grown := row{"orderId": 2, "state": "paid", "buyer": row{"name": "Al", "zipCode": 7}, "giftNotes": []string{"x"}}
				older := row{"orderId": 1, "state": "new", "buyer": row{"name": "Zoë", "zipCode": nil}, "giftNotes": nil}
				table.schema, table.want = newerOrder, []row{rowAt(0, older), rowAt(1, maps.Clone(grown)), rowAt(70, grown)}
			}
			if table.grows || table.bySpark != "" {
				s.register(t, table, all)
			}
		}
		all.check(t, inMetastore)
	})
}

// add makes a sink, and takes the table's schema from `sluice schema` unless it has one.
func (s *registeredSuite) add(t *testing.T, table registered, levels, settings string) *registered {
	sink := fmt.Sprint("s", len(s.tables))
	table.name, table.files.Location = sink+"_"+table.name, s.root+"/"+sink
	table.files.Int96 = strings.Contains(settings, "int96")
	if table.files.Format == "" {
		table.files.Format = hivetable.Format(strings.TrimPrefix(strings.Fields(settings)[0], "FORMAT="))
	}
	for _, level := range strings.Split(levels, "/")[1:] {
		table.files.Levels = append(table.files.Levels, level[:max(strings.Index(level, "="), 0)])
	}
	s.env = s.env.With(hdfsSink(sink, table.files.Location+levels, settings+" GROUP_ID="+harness.Name(t)))
	if table.schema == "" {
		table.schema = harness.MustRun(t, s.env, "schema", "--sink", sink).Stdout
	}
	s.tables = append(s.tables, &table)
	return &table
}

// printed returns the statement that `sluice schema` prints for a table.
func (s *registeredSuite) printed(t *testing.T, table *registered, as string) string {
	sink, _, _ := strings.Cut(table.name, "_")
	return strings.TrimSuffix(harness.MustRun(t, s.env, "schema", "--sink", sink, "--as", as, "--table", table.name).Stdout, ";\n")
}

func (s *registeredSuite) addWholeRecords(t *testing.T) {
	topic := s.kafka.Topic(t, 1)
	s.kafka.Produce(t, topic, logRecords()...)
	for _, settings := range []string{"FORMAT=text", "FORMAT=json", "FORMAT=sequence", asAvro, forHive} {
		format := strings.TrimPrefix(strings.Fields(settings)[0], "FORMAT=")
		s.add(t, registered{name: format, want: logRows(t, topic, settings)}, byHour, settings+" TOPICS="+topic)
		table := s.add(t, registered{name: format + "_by_spark", sparkOnly: true, want: logRows(t, topic, settings)}, byHour, settings+" TOPICS="+topic)
		table.bySpark = s.printed(t, table, "spark")
	}
}

// addOddValues has values that a path escapes, under a key and in a level that has none.
func (s *registeredSuite) addOddValues(t *testing.T) {
	topic := s.kafka.Topic(t, 1)
	var want []row
	for i, value := range []string{"", "100%", "%2F", "a b", "a/b", "é日本", `a=b:'"\`, "_a", "a+b", "#?{[^]}*"} {
		record := recordAt(0, fmt.Sprintf(`{"n":%d}`, i))
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: "app", Value: []byte(value)})
		s.kafka.Produce(t, topic, record)
		if want = append(want, row{"n": i, "app": value, "again": value}); value == "" {
			want[i]["app"], want[i]["again"] = nil, "unknown"
		}
	}
	const number = `{"type":"record","name":"R","fields":[{"name":"n","type":"long"}]}`
	for format, settings := range map[hivetable.Format]string{
		hivetable.JSON: "FORMAT=text", hivetable.Avro: "FORMAT=avro EVOLVE=true", hivetable.Parquet: "FORMAT=parquet EVOLVE=true",
	} {
		want := slices.Clone(want)
		if format == hivetable.Avro { // Spark reads it through Hive's SerDe, and then shows the name that stands for null
			want[0] = row{"n": 0, "app": "__HIVE_DEFAULT_PARTITION__", "again": "unknown"}
		}
		files := hivetable.Files{Format: format, Keys: []string{"again"}}
		s.add(t, registered{name: "odd_" + string(format), schema: number, files: files, sparkOnly: true, want: want}, "/App=%{app}/%{app}", settings+" TOPICS="+topic)
	}
}

// addOrders has the tables that grow. The JSON files are the bodies, stored as text.
func (s *registeredSuite) addOrders(t *testing.T) (topic string) {
	topic = s.kafka.Topic(t, 1)
	s.kafka.Produce(t, topic, recordAt(0, `{"orderId":1,"state":"new","buyer":{"name":"Zoë"}}`))
	for _, format := range []hivetable.Format{hivetable.JSON, hivetable.Avro, hivetable.Parquet} {
		settings := "FORMAT=" + string(format) + " SCHEMA=" + saveFile(t, olderOrder) + " TOPICS=" + topic
		if format == hivetable.JSON {
			settings = "FORMAT=text TOPICS=" + topic
		}
		table := registered{name: "orders_" + string(format), schema: olderOrder, files: hivetable.Files{Format: format}, grows: true,
			want: []row{rowAt(0, row{"orderId": 1, "state": "new", "buyer": row{"name": "Zoë"}})}}
		s.add(t, table, byHour, settings)

		table.name, table.sparkOnly = table.name+"_by_spark", true
		bySpark := s.add(t, table, byHour, settings)
		bySpark.bySpark = strings.TrimSuffix(bySpark.table(t, hivetable.Spark).SQL(), ";")
		if format == hivetable.Parquet {
			table.name += "_using"
			using := s.add(t, table, byHour, settings)
			using.bySpark = "CREATE TABLE " + using.name + " (orderId BIGINT COMMENT 'é', state STRING, buyer STRUCT<name: STRING>, dt STRING, hour STRING) " +
				"USING parquet PARTITIONED BY (dt, hour) LOCATION '" + using.files.Location + "'"
		}
	}
	return topic
}

func (r *registered) table(t *testing.T, engine hivetable.Engine) *hivetable.Table {
	root, err := schema.Parse(r.schema)
	harness.Must(t, err)
	r.files.Schema = schema.Schema{Text: r.schema, Root: root}
	table, err := hivetable.New(r.name, r.files, engine)
	harness.Must(t, err)
	return table
}

// register brings a table up to date, and has the engines read it.
func (s *registeredSuite) register(t *testing.T, r *registered, all queries) {
	want, existed := r.table(t, hivetable.Hive), s.server.Table(t, r.name) != nil
	state, err := s.catalog.Ensure(t.Context(), want)
	harness.Must(t, err)
	var missing []string
	if existed && r.grows {
		missing = []string{"buyer.zipCode", "giftNotes"}
	}
	if state.Exists != existed || r.bySpark != "" && !existed || !slices.Equal(state.MissingColumns, missing) {
		t.Errorf("%s was %+v", r.name, state)
	}
	var dirs []string
	for _, file := range s.hdfs.ReadTree(t, r.files.Location) {
		dirs = append(dirs, strings.TrimPrefix(s.hdfs.URL+path.Dir(file.Path), r.files.Location+"/"))
	}
	_, err = s.catalog.AddPartitions(t.Context(), want, dirs)
	harness.Must(t, err)

	q := query{name: r.name, anyCase: true, want: r.want, definition: s.stored(t, r)}
	if !r.sparkOnly {
		for _, e := range []engine{hive2, hive3, hive4} {
			all[e] = append(all[e], q)
		}
	}
	q.statements = []string{"SELECT * FROM default." + r.name}
	all[spark] = append(all[spark], q)
	if r.grows { // the metastore filters the partitions
		all[spark] = append(all[spark], query{name: r.name + " in one hour", want: []row{{"n": min(len(r.want), 2)}},
			statements: []string{"SELECT count(*) n FROM default." + r.name + " WHERE hour = '07'"}})
	}
}

// stored writes what the metastore holds as the statement that Hive's readers take here.
func (s *registeredSuite) stored(t *testing.T, r *registered) string {
	held := s.server.Table(t, r.name)
	formats := map[string]string{"TextInputFormat": "TEXTFILE", "SequenceFileInputFormat": "SEQUENCEFILE", "AvroContainerInputFormat": "AVRO", "MapredParquetInputFormat": "PARQUET"}
	// As text, it has no clause for a format but STORED AS, which is replaced below.
	table := hivetable.Table{Name: r.name, Files: hivetable.Files{Format: hivetable.Text, Location: held.Sd.Location}}
	for _, c := range held.Sd.Cols {
		table.Columns = append(table.Columns, hivetable.Column{Name: c.Name, Type: hivetable.ParseType(c.Type)})
	}
	for _, key := range held.PartitionKeys {
		table.PartitionKeys = append(table.PartitionKeys, key.Name)
	}
	for key, value := range held.Parameters {
		table.Properties = append(table.Properties, hivetable.Property{Key: key, Value: value})
	}
	clauses := "ROW FORMAT SERDE '" + held.Sd.SerdeInfo.SerializationLib + "' STORED AS " + formats[path.Ext(held.Sd.InputFormat)[1:]]
	return strings.Replace(strings.TrimSuffix(table.SQL(), ";"), "STORED AS TEXTFILE", clauses, 1)
}
