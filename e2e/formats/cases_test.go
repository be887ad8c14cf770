package formats_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

type deadLetter struct {
	Reason, Topic string
	Offset        int
	Value         []byte
}

// expectDead requires exactly the dead letters at these offsets, whole and with these words in their reasons.
func expectDead(t *testing.T, hdfs *harness.HDFS, root string, records []*kgo.Record, reasons map[int]string) {
	t.Helper()
	reasons = maps.Clone(reasons)
	client := hdfs.Client(t)
	var files []string
	harness.Must(t, client.Walk(root+"/_dead", func(file string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			files = append(files, file)
		}
		return err
	}))
	for _, file := range files {
		text, err := client.ReadFile(file)
		harness.Must(t, err)
		for line := range strings.Lines(string(text)) {
			var d deadLetter
			harness.Must(t, json.Unmarshal([]byte(line), &d))
			r := records[d.Offset]
			if want, ok := reasons[d.Offset]; !ok || !strings.Contains(d.Reason, want) || d.Topic != r.Topic || string(d.Value) != string(r.Value) {
				t.Errorf("got the dead letter %.300s, want the reason %q", line, want)
			}
			delete(reasons, d.Offset)
		}
	}
	if len(reasons) > 0 {
		t.Errorf("dead letters are missing: %v", reasons)
	}
}

func TestOddRecordsAreStoredOrDeadAndThePartitionGoesOn(t *testing.T) {
	kafka, hdfs := harness.Shared(t)
	t.Parallel()
	topic, root := kafka.Topic(t, 1), "/"+harness.Name(t)
	records := []*kgo.Record{
		{Value: []byte("first"), Headers: stamped(noon, "app", "web")},
		{Value: nil, Headers: stamped(noon, "app", "web")},
		{Value: []byte("no header"), Headers: stamped(noon)},
		{Value: []byte("odd header"), Headers: stamped(noon, "app", "../a:b é\xff")},
		{Value: []byte("long header"), Headers: stamped(noon, "app", strings.Repeat("x", 256))},
		{Value: []byte("word for a time"), Headers: stamped(noon, "timestamp", "noon")},
		{Value: []byte("microseconds \xff"), Headers: stamped(noon * 1000)},
		{Value: []byte("last"), Headers: stamped(noon, "app", "web")},
	}
	kafka.Produce(t, topic, records...)
	harness.MustRun(t, kafka.Env().With(sink("lake", topic, hdfs.URL+root+"/%{app}/app=%{app}/%c",
		"TIME_ZONE", "Asia/Kathmandu", "ROUND", "10m", "FILE_PREFIX", "%Y-", "FILE_SUFFIX", "-eu")), "run", "--once")

	got := map[string]string{}
	for _, file := range hdfs.ReadTree(t, root) {
		dir, name := path.Split(file.Path)
		if got[dir] += string(file.Data); !strings.HasPrefix(name, "2024-"+topic+"-0-") || !strings.HasSuffix(name, "-eu.txt") {
			t.Errorf("a file is called %s", name)
		}
	}
	const clock = "/Tue Mar 5 17%3A40%3A00 2024/"
	if want := map[string]string{
		root + "/web/app=web" + clock:                            "first\n\nlast\n",
		root + "/unknown/app=__HIVE_DEFAULT_PARTITION__" + clock: "no header\n",
		root + "/%2E.%2Fa%3Ab é%FF/app=..%2Fa%3Ab é%FF" + clock:  "odd header\n",
	}; !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	expectDead(t, hdfs, root, records, map[int]string{4: "the limit is 255", 5: "epoch milliseconds", 6: "1970 to 9999"})
	kafka.AwaitNoLag(t, topic+"-lake", topic)
}

func TestBodiesThatDoNotFitTheSchemaAreDeadLetters(t *testing.T) {
	kafka, hdfs := harness.Shared(t)
	t.Parallel()
	topic, root := kafka.Topic(t, 1), "/"+harness.Name(t)
	changed := func(i int, changes object) *kgo.Record {
		body, _ := order(i)
		maps.Copy(body, changes)
		return &kgo.Record{Value: []byte(marshal(t, body))}
	}
	records := []*kgo.Record{
		changed(0, nil), {Value: nil}, {Value: []byte(`{"id":`)}, {Value: []byte(strings.Repeat("[", 500_000))},
		changed(4, object{"items": []object{{"sku": 7}}}), changed(5, object{"colour": "red"}), changed(6, nil),
	}
	kafka.Produce(t, topic, records...)
	schema, err := filepath.Abs("testdata/order.avsc")
	harness.Must(t, err)
	harness.MustRun(t, kafka.Env().With(sink("lake", topic, hdfs.URL+root, "FORMAT", "avro", "SCHEMA", schema)), "run", "--once")

	rows := readBack(t, hdfs.URL+root+"/*.avro")
	_, first := order(0)
	_, last := order(6)
	if len(rows) != 2 || canonical(t, rows[0].json) != marshal(t, first) || canonical(t, rows[1].json) != marshal(t, last) {
		t.Errorf("got %v", rows)
	}
	expectDead(t, hdfs, root, records, map[int]string{
		1: "is empty", 2: "not valid JSON", 3: "nested over 64", 4: "items[0].sku", 5: `"colour" is not in the schema`,
	})
}

func TestTimesThatFlipAcrossAnHoursEndMakeTwoFiles(t *testing.T) {
	kafka, hdfs := harness.Shared(t)
	t.Parallel()
	topic, root := kafka.Topic(t, 1), "/"+harness.Name(t)
	var records []*kgo.Record
	for i := range 10_000 {
		records = append(records,
			&kgo.Record{Value: harness.AppendLine(nil, "11", i), Headers: stamped(noon - 1)},
			&kgo.Record{Value: harness.AppendLine(nil, "12", i), Headers: stamped(noon)})
	}
	kafka.Produce(t, topic, records...)
	harness.MustRun(t, kafka.Env().With(sink("lake", topic, hdfs.URL+root+"/dt=%Y-%m-%d/hour=%H", "CODEC", "gzip")), "run", "--once")

	files := hdfs.ReadTree(t, root)
	if len(files) != 2 {
		t.Fatalf("%d files", len(files))
	}
	for i, hour := range []string{"11", "12"} {
		if path.Dir(files[i].Path) != root+"/dt=2024-03-05/hour="+hour {
			t.Errorf("a file is at %s", files[i].Path)
		}
		harness.Must(t, harness.Check(files[i:i+1], harness.Want{hour: 10_000}).Err())
	}
}

func TestRollSizeCountsStoredBytes(t *testing.T) {
	kafka, hdfs := harness.Shared(t)
	t.Parallel()
	const rollSize = 2 << 20
	topic, root := kafka.Topic(t, 1), "/"+harness.Name(t)
	records := make([]*kgo.Record, 200_000)
	for i := range records { // about 40 MB, which compress to a fifth
		records[i] = &kgo.Record{Value: fmt.Appendf(nil, "%s GET /item/%x %0120d", time.UnixMilli(noon+int64(i)).UTC(), noise(uint64(i), 24), i)}
	}
	kafka.Produce(t, topic, records...)
	codecs := map[string]string{"text": "gzip", "json": "zstd", "sequence": "lz4", "avro": "snappy", "parquet": "zstd"}
	env := kafka.Env()
	for format, codec := range codecs {
		env = env.With(sink(format, topic, hdfs.URL+root+"/"+format, "FORMAT", format, "CODEC", codec, "ROLL_SIZE", fmt.Sprint(rollSize)))
	}
	harness.MustRun(t, env, "run", "--once")

	for format := range codecs {
		entries, err := hdfs.Client(t).ReadDir(root + "/" + format)
		harness.Must(t, err)
		var sizes []int64
		for _, entry := range entries { // by name, and so by offset
			if !entry.IsDir() {
				sizes = append(sizes, entry.Size())
			}
		}
		t.Logf("%s: %d", format, sizes)
		if len(sizes) < 3 || slices.Min(sizes[:len(sizes)-1]) < rollSize*85/100 || slices.Max(sizes) > rollSize*115/100 {
			t.Errorf("%s: files of %d bytes are not within 15%% of %d", format, sizes, rollSize)
		}
	}
}
