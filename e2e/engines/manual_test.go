// Package engines_test runs the manual's tables in Hive's readers and in Spark.
package engines_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// engine is a program and its version.
type engine string

const (
	hive2 engine = "hive-2.3.10"
	hive3 engine = "hive-3.1.3"
	hive4 engine = "hive-4.0.1"
	spark engine = "spark-3.5.10"
)

var enginesByName = map[string][]engine{"Hive": {hive2, hive3, hive4}, "Hive 4": {hive4}, "Spark": {spark}}

// pagesWithQueries are those whose SELECT statements TestTablesThatKeepThemselves runs.
var pagesWithQueries = []string{"README.md", "docs/guides/logs-to-table.md", "docs/guides/topics-to-tables.md", "docs/guides/pod-logs.md"}

// icebergPage has its statements run by e2e/iceberg.
const icebergPage = "docs/iceberg.md"

// definition is a table of the manual, for one of the comments above it, such as "-- Hive 4, Spark: FORMAT=parquet".
type definition struct {
	page, sql string
	engines   []engine
	settings  string
}

// manual is the SQL of the README and of the pages in docs.
type manual struct {
	definitions []definition
	rewrite     []string // the statements that copy files which Hive cannot read
	orderSchema string
	orderBody   string
}

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	useComment  = regexp.MustCompile(`(?m)^-- ([\w ,]+): (.*)\n`)
	createTable = regexp.MustCompile(`(?i)\bcreate\s+(\w+\s+){0,3}(table|view)\s+[\w.]+\s*(\(|using\b|partitioned\b|stored\b|as\s+select\b)`)
)

// readManual fails on any SQL that the suite would not run.
func readManual(t *testing.T) (m manual) {
	root := os.DirFS(harness.Root(t))
	pages := []string{"README.md"}
	harness.Must(t, fs.WalkDir(root, "docs", func(page string, _ fs.DirEntry, err error) error {
		if filepath.Ext(page) == ".md" && page != icebergPage {
			pages = append(pages, page)
		}
		return err
	}))
	for _, page := range pages {
		text, err := fs.ReadFile(root, page)
		harness.Must(t, err)
		found := 0
		for _, block := range codeBlock.FindAllStringSubmatch(string(text), -1) {
			switch language, code := block[1], block[2]; {
			case language == "sql" && strings.Contains(code, "INSERT INTO") && m.rewrite == nil:
				m.rewrite = statements(code)
			case language == "sql" && strings.HasPrefix(code, "SELECT ") && slices.Contains(pagesWithQueries, page):
			case language == "sql":
				m.definitions = append(m.definitions, readDefinitions(t, page, code)...)
				found++
			case language == "json" && strings.Contains(code, `"name": "Order"`):
				m.orderSchema = code
			case language == "json" && strings.Contains(code, `"buyer": {`):
				m.orderBody = code
			}
		}
		if all := len(createTable.FindAll(text, -1)); all != found {
			t.Errorf("%s defines %d tables; give each an sql block of its own, of which there are %d", page, all, found)
		}
	}
	return m
}

func readDefinitions(t *testing.T, page, code string) (all []definition) {
	sql := statements(useComment.ReplaceAllString(code, ""))
	for _, use := range useComment.FindAllStringSubmatch(code, -1) {
		d := definition{page: page, sql: sql[0], settings: use[2]}
		for name := range strings.SplitSeq(use[1], ", ") {
			if d.engines = append(d.engines, enginesByName[name]...); enginesByName[name] == nil {
				t.Errorf("%s names the engine %q, which this suite lacks", page, name)
			}
		}
		all = append(all, d)
	}
	if len(all) == 0 || len(sql) != 1 {
		t.Errorf("%s: this must be one table, below a comment such as `-- Hive, Spark: FORMAT=avro`:\n%s", page, code)
	}
	return all
}

func statements(code string) []string {
	return strings.Split(strings.TrimSuffix(strings.TrimSpace(code), ";"), ";\n")
}

// find returns the definition that an engine uses for the files of some settings.
func (m manual) find(t *testing.T, e engine, settings string) string {
	t.Helper()
	i := slices.IndexFunc(m.definitions, func(d definition) bool { return d.settings == settings && slices.Contains(d.engines, e) })
	if i < 0 {
		t.Fatalf("the manual has no table for %s in %s", settings, e)
	}
	return m.definitions[i].sql
}

func TestTheManualHasATableForEachFormatInEachEngine(t *testing.T) {
	m := readManual(t)
	for _, settings := range []string{
		"FORMAT=text", "FORMAT=json", "FORMAT=sequence", "FORMAT=avro", "FORMAT=parquet PARQUET_TIMESTAMPS=int96",
		"FORMAT=avro SCHEMA=order.avsc", "FORMAT=parquet SCHEMA=order.avsc PARQUET_TIMESTAMPS=int96",
	} {
		for _, e := range []engine{hive2, hive3, hive4, spark} {
			m.find(t, e, settings)
		}
	}
	if m.rewrite == nil || m.orderSchema == "" || m.orderBody == "" {
		t.Error("the manual lacks the rewriting of old files, or the example of a schema and its body")
	}
}
