package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro/ocf"

	"sluice/e2e/harness"
)

// shown is one line that try or peek prints with --json.
type shown struct {
	Partition                       int32
	Offset                          int64
	Body, Directory, Filtered, Dead string
	Row                             map[string]any
}

func parseShown(t *testing.T, text string) (events []shown) {
	t.Helper()
	for line := range strings.Lines(text) {
		var e shown
		harness.Must(t, json.Unmarshal([]byte(line), &e))
		events = append(events, e)
	}
	return events
}

// rowText leaves out nulls, since a file lacks the columns that were added after it.
func rowText(t *testing.T, row map[string]any) string {
	maps.DeleteFunc(row, func(_ string, value any) bool { return value == nil })
	text, err := json.Marshal(row)
	harness.Must(t, err)
	return string(text)
}

// outcomes returns a sorted line for each event that would be stored or dead.
func outcomes(t *testing.T, events []shown, address string) (lines []string) {
	for _, e := range events {
		switch dir := strings.TrimPrefix(e.Directory, address); {
		case e.Dead != "":
			lines = append(lines, "dead: "+e.Dead)
		case e.Row != nil:
			lines = append(lines, dir+": "+rowText(t, e.Row))
		case e.Filtered == "":
			lines = append(lines, dir+": "+e.Body)
		}
	}
	slices.Sort(lines)
	return lines
}

// rowsIn reads a data file with a library's reader.
func rowsIn(t *testing.T, file harness.File) (rows []string) {
	var next func(row *map[string]any) error
	switch extension := path.Ext(file.Path); {
	case path.Base(path.Dir(file.Path)) == "metadata": // an Iceberg table's
		return nil
	case extension == ".txt":
		return strings.Split(strings.TrimSuffix(string(file.Data), "\n"), "\n")
	case extension == ".avro":
		reader, err := ocf.NewReader(bytes.NewReader(file.Data))
		harness.Must(t, err)
		next = func(row *map[string]any) error { return reader.Decode(row) }
	default:
		reader := parquet.NewReader(bytes.NewReader(file.Data))
		next = func(row *map[string]any) error { return reader.Read(row) }
	}
	for {
		row := map[string]any{}
		err := next(&row)
		if errors.Is(err, io.EOF) {
			return rows
		}
		harness.Must(t, err)
		rows = append(rows, rowText(t, row))
	}
}

const trySample = "\ufeff" + `{"at":"2024-03-05T10:30:00.123Z","app":"shop/eu","n":1,"note":"card 4111"}` + "\r\n" +
	`{"at":"2024-03-05T10:59:59Z","app":"shop/eu","n":2,"note":"debug"}
{"at":"2024-03-05T12:00:00+01:00","app":"web","n":3,"user":{"id":7,"name":"é"}}
{"at":"2024-03-06T00:00:00Z","n":"many"}
{"at":"yesterday","app":"web","n":5}
{"at":"2024-03-06T00:00:01Z","app":["a"],"n":6.5}
not JSON

{"at":"2024-03-06T00:00:02Z","app":"web","n":8}`

func TestTryAndPeekPrintWhatARunStores(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	schema := filepath.Join(dir, "schema.avsc")
	harness.Must(t, os.WriteFile(schema, []byte(`{"type":"record","name":"R","fields":[{"name":"n","type":"int"},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"app","type":"string","default":"none"}]}`), 0o644))
	for name, sink := range map[string]env{
		"growing": {"FORMAT": "avro", "EVOLVE": "true", "TIME_FIELD": "at", "RECORD_COLUMNS": "topic,header:file", "PATH": "/%[field:app]/%Y%m%d%H"},
		"fixed":   {"FORMAT": "avro", "SCHEMA": schema, "UNKNOWN_FIELDS": "ignore", "PATH": "/%{file}"},
		"flume":   {"ENCODING": "flume", "TIME_FIELD": "at", "TIME_ZONE": "Asia/Tokyo", "PATH": "/%{file}/%d-%H"},
		"iceberg": {"TYPE": "file", "TABLE_FORMAT": "iceberg", "TABLE": "db.t", "EVOLVE": "true", "PARTITION_BY": "app"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFlow(t, 1)
			address, root := f.hdfs.URL, f.root
			if sink["TYPE"] == "file" {
				address, root = "file://", t.TempDir()
			}
			log := f.newLog("try")
			log.write(trySample)
			all := f.sink.With(log.agent, env{
				"SLUICE_SOURCE_APP_BASENAME_HEADER": "file", "SLUICE_SOURCE_APP_ENCODING": sink["ENCODING"], "SLUICE_SOURCE_APP_INTERCEPTORS": "time,hide,quiet",
				"SLUICE_INTERCEPTOR_HIDE_TYPE": "search_replace", "SLUICE_INTERCEPTOR_HIDE_PATTERN": "4111", "SLUICE_INTERCEPTOR_HIDE_REPLACEMENT": "****",
				"SLUICE_INTERCEPTOR_QUIET_TYPE": "regex_filter", "SLUICE_INTERCEPTOR_QUIET_PATTERN": "debug", "SLUICE_INTERCEPTOR_QUIET_EXCLUDE": "true",
			})
			for variable, value := range sink.With(env{"PATH": address + root + sink["PATH"]}) {
				all["SLUICE_SINK_LAKE_"+variable] = value
			}

			events := parseShown(t, harness.MustRun(t, all, "try", "--json", log.path).Stdout)
			if len(events) != 9 || events[1].Filtered != "quiet" || f.kafka.Ends(t, f.name).Sum() > 0 {
				t.Fatalf("try has printed %+v, and the topic ends at %v", events, f.kafka.Ends(t, f.name))
			}
			harness.MustRun(t, all, "run", "--once")
			stored := f.storedOutcomes(root, address == "file://")
			if tried := outcomes(t, events, address); len(stored) != 8 || !slices.Equal(tried, stored) {
				t.Errorf("try has printed\n%s\nand the run has stored\n%s", strings.Join(tried, "\n"), strings.Join(stored, "\n"))
			}
			if peeked := outcomes(t, parseShown(t, harness.MustRun(t, all, "peek", "--json").Stdout), address); !slices.Equal(peeked, stored) {
				t.Errorf("peek has printed\n%s\nand the run has stored\n%s", strings.Join(peeked, "\n"), strings.Join(stored, "\n"))
			}
		})
	}
}

// storedOutcomes is outcomes for the files and dead letters below a root.
func (f *flow) storedOutcomes(root string, isLocal bool) (lines []string) {
	read := f.hdfs.ReadTree
	if isLocal {
		read = harness.ReadLocalTree
	}
	for _, file := range read(f.t, root) {
		for _, row := range rowsIn(f.t, file) {
			lines = append(lines, path.Dir(file.Path)+": "+row)
		}
	}
	collect := func(name string, info os.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		readFile := f.client.ReadFile
		if isLocal {
			readFile = os.ReadFile
		}
		letters, err := readFile(name)
		for line := range bytes.Lines(letters) {
			var letter struct{ Reason string }
			harness.Must(f.t, json.Unmarshal(line, &letter))
			lines = append(lines, "dead: "+letter.Reason)
		}
		return err
	}
	if isLocal {
		harness.Must(f.t, filepath.Walk(root+"/_dead", collect))
	} else {
		harness.Must(f.t, f.client.Walk(root+"/_dead", collect))
	}
	slices.Sort(lines)
	return lines
}
