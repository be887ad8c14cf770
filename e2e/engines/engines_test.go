//go:build engines

package engines_test

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/e2e/harness/readers"
)

var (
	//go:embed hive.pom.xml
	hivePom []byte
	//go:embed ReadWithHive.java
	hiveSource []byte

	// Spark is first, because Hive reads what it has rewritten.
	everyEngine = []engine{spark, hive2, hive3, hive4}

	tableName  = regexp.MustCompile(`TABLE (\S+)`)
	memberName = regexp.MustCompile(`[{,]"\w+":`)
	location   = regexp.MustCompile(`LOCATION '[^']*'`)
)

// row is a table's row, as JSON has it.
type row = map[string]any

// query is the reading of a whole table.
type query struct {
	name, definition string
	statements       []string // if any, Spark runs only these, and the last gives the rows
	dir              string   // if not empty, in place of the definition's location
	before           []string // Spark's statements between the definition and the reading
	totals           []string // if any, the one row has row_count, the distinct_count of the first of these columns, and each one's sum
	anyCase          bool     // names are compared in lower case, as Hive gives them
	onlyWanted       bool     // columns that the wanted rows lack are not compared
	want             []row
	unreadable       bool // the engine must fail, or give other rows
}

// suite collects the files to write and the queries over them, so that each engine starts once.
type suite struct {
	manual
	kafka   *harness.Kafka
	dir     string
	sinks   harness.Env
	count   int // of sinks
	queries queries
}

func TestTablesInHiveAndSpark(t *testing.T) {
	s := &suite{manual: readManual(t), dir: t.TempDir(), sinks: harness.Env{}, queries: queries{}}
	if !t.Run("writing", func(t *testing.T) {
		s.kafka = harness.StartKafka(t, local.KafkaOptions{})
		s.produce(t, logsTopic, logRecords()...)
		s.addManualTables(t)
		s.addCodecs(t)
		s.addRewrite(t)
		s.addTypes(t)
		s.addDerivedTables(t)
		s.addChanges(t)
		harness.MustRun(t, s.kafka.Env().With(s.sinks), "run", "--once")
	}) {
		return
	}
	s.queries.check(t)
	t.Run("sluice reads Spark's footers", s.checkRewritten)
}

// queries are what each engine is to read.
type queries map[engine][]query

// check runs each engine that has queries. The flags are for its JVM.
func (all queries) check(t *testing.T, flags ...string) {
	for _, e := range everyEngine {
		if len(all[e]) == 0 {
			continue
		}
		t.Run(string(e), func(t *testing.T) {
			for i, result := range e.run(t, all[e], flags...) {
				t.Run(all[e][i].name, func(t *testing.T) { all[e][i].judge(t, result) })
			}
		})
	}
}

func (s *suite) produce(t *testing.T, topic string, records ...*kgo.Record) {
	s.kafka.CreateTopic(t, topic, 1, nil)
	s.kafka.Produce(t, topic, records...)
}

// save puts a file beside the tables, where SCHEMA finds it by its name.
func (s *suite) save(t *testing.T, name, text string) {
	harness.Must(t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// store adds a sink with a directory of its own, and returns that.
func (s *suite) store(topic, settings string) (dir string) {
	dir = fmt.Sprintf("%s/table%d", s.dir, s.count)
	s.storeIn(dir, topic, settings)
	return dir
}

func (s *suite) storeIn(dir, topic, settings string) {
	s.sinks = s.sinks.With(s.sink(fmt.Sprint("S", s.count), dir, topic, settings))
	s.count++
}

func (s *suite) sink(name, dir, topic, settings string) harness.Env {
	prefix := "SLUICE_SINK_" + name + "_"
	env := harness.Env{prefix + "TYPE": "file", prefix + "TOPICS": topic, prefix + "PATH": dir + "/dt=%Y-%m-%d/hour=%H"}
	for setting := range strings.FieldsSeq(settings) {
		key, value, _ := strings.Cut(setting, "=")
		if key == "SCHEMA" {
			value = filepath.Join(s.dir, value)
		}
		env[prefix+key] = value
	}
	return env
}

func (s *suite) ask(q query, engines ...engine) {
	for _, e := range engines {
		s.queries[e] = append(s.queries[e], q)
	}
}

// result is what an engine made of a query.
type result struct {
	Rows  []string
	Error string
}

func (q query) script(e engine) []string {
	if len(q.statements) > 0 {
		return q.statements
	}
	script := []string{q.definition}
	if q.dir != "" {
		script[0] = location.ReplaceAllLiteralString(q.definition, "LOCATION '"+q.dir+"'")
	}
	if e != spark {
		return append(script, q.totals...)
	}
	name, selected := tableName.FindStringSubmatch(q.definition)[1], "*"
	if script = append(script, q.before...); strings.Contains(q.definition, "PARTITIONED BY") || strings.Contains(q.definition, "USING parquet") {
		script = append(script, "MSCK REPAIR TABLE "+name)
	}
	if len(q.totals) > 0 {
		selected = "count(*) row_count, count(DISTINCT " + q.totals[0] + ") distinct_count"
		for _, column := range q.totals {
			selected += fmt.Sprintf(", sum(%s) %[1]s", column)
		}
	}
	return append(script, "SELECT "+selected+" FROM "+name)
}

func (e engine) run(t *testing.T, queries []query, flags ...string) (results []result) {
	var scripts [][]string
	for _, q := range queries {
		scripts = append(scripts, q.script(e))
	}
	if version, isHive := strings.CutPrefix(string(e), "hive-"); isHive {
		return runInHive(t, version, scripts, flags)
	}
	session := readers.StartSpark(t, readers.SparkOptions{Flags: flags})
	for i, script := range scripts {
		database := fmt.Sprint("script", i)
		rows, err := session.Script(t, append([]string{"CREATE DATABASE IF NOT EXISTS " + database, "USE " + database}, script...)...)
		if results = append(results, result{Rows: rows}); err != nil {
			results[i].Error = err.Error()
		}
	}
	session.Close()
	return results
}

func runInHive(t *testing.T, version string, scripts [][]string, flags []string) (results []result) {
	jars, err := local.Fetch(bytes.ReplaceAll(hivePom, []byte("HIVE_VERSION"), []byte(version)))
	harness.Must(t, err)
	classpath, err := jars.Compile("ReadWithHive", hiveSource)
	harness.Must(t, err)
	command := classpath.Command(local.ForTests, slices.Concat(readers.EngineFlags(), flags, []string{"ReadWithHive", "scripts.json", "results.json"})...)
	command.Dir = t.TempDir()
	harness.Must(t, os.WriteFile(command.Dir+"/scripts.json", []byte(marshal(t, scripts)), 0o600))
	_, err = local.Output(command)
	harness.Must(t, err)
	text, err := os.ReadFile(command.Dir + "/results.json")
	harness.Must(t, err)
	harness.Must(t, json.Unmarshal(text, &results))
	if len(results) != len(scripts) {
		t.Fatalf("%d results for %d queries", len(results), len(scripts))
	}
	return results
}

func (q query) judge(t *testing.T, r result) {
	var got, want []string
	for _, text := range r.Rows {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		var decoded row
		harness.Must(t, decoder.Decode(&decoded))
		if q.onlyWanted {
			maps.DeleteFunc(decoded, func(column string, _ any) bool { _, wanted := q.want[0][column]; return !wanted })
		}
		got = append(got, q.text(t, decoded))
	}
	for _, r := range q.want {
		want = append(want, q.text(t, r))
	}
	slices.Sort(got)
	slices.Sort(want)
	switch right := r.Error == "" && slices.Equal(got, want); {
	case q.unreadable && right:
		t.Error("it is read, and the manual says that it is not")
	case q.unreadable && !strings.Contains(r.Error, "NoClassDefFoundError"):
		t.Logf("not read, as the manual says: %.300s %.200q", strings.Join(strings.Fields(r.Error), " "), got[:min(len(got), 1)])
	case r.Error != "":
		t.Errorf("%s\n%.1500s", q.definition, r.Error)
	case len(got) != len(want):
		t.Errorf("%d rows, want %d", len(got), len(want))
	case !right:
		i := 0
		for got[i] == want[i] {
			i++
		}
		t.Errorf("\n got %.1500s\nwant %.1500s", got[i], want[i])
	}
}

// text is a row as it is compared.
func (q query) text(t *testing.T, r row) string {
	if !q.anyCase {
		return marshal(t, r)
	}
	decoder := json.NewDecoder(strings.NewReader(memberName.ReplaceAllStringFunc(marshal(t, r), strings.ToLower)))
	decoder.UseNumber()
	var lowered row // which is written in the order of its new names
	harness.Must(t, decoder.Decode(&lowered))
	return marshal(t, lowered)
}

func marshal(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	harness.Must(t, err)
	return string(text)
}
