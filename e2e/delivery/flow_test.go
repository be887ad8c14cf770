// Package delivery shows, on real Kafka and HDFS, that what goes in comes out
// exactly once, whatever is killed, frozen or taken away on the way.
package delivery

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type env = harness.Env

const (
	rollInterval = "SLUICE_SINK_LAKE_ROLL_INTERVAL"
	rollCount    = "SLUICE_SINK_LAKE_ROLL_COUNT"
	callTimeout  = "SLUICE_SINK_LAKE_TIMEOUT"
)

// keepOpen stops a worker from rolling by itself.
var keepOpen = env{rollInterval: "1h"}

// noTimeouts is for a worker in which a busy machine must not cause a second claim or upload.
// If it dies without leaving its group, the test must evict it.
var noTimeouts = env{"SLUICE_KAFKA_SESSION_TIMEOUT": "2m", callTimeout: "10m"}

// The two hours that a flow's records take turns in, and their directories.
var (
	firstHour = time.Date(2024, 3, 5, 10, 30, 0, 0, time.UTC)
	hourDirs  = []string{"/2024/03/05/10", "/2024/03/05/11"}
)

// flow is one topic, its consumer group and its directory, all of one name.
type flow struct {
	kafka      *harness.Kafka
	hdfs       *harness.HDFS
	name, root string
	partitions int32
	want       harness.Want
	seen       map[string][]byte // each file as observe first read it
}

// newFlow uses the shared servers. With no partitions, the topic is left for sluice to create.
func newFlow(t *testing.T, partitions int32) *flow {
	t.Helper()
	harness.Binary(t) // before the servers, which other processes may be waiting their turn for
	kafka, hdfs := harness.Shared(t)
	return newFlowOn(t, kafka, hdfs, partitions)
}

func newFlowOn(t *testing.T, kafka *harness.Kafka, hdfs *harness.HDFS, partitions int32) *flow {
	t.Helper()
	name := harness.Name(t)
	if partitions > 0 {
		kafka.CreateTopic(t, name, partitions, nil)
	}
	return &flow{kafka: kafka, hdfs: hdfs, name: name, root: "/" + name, partitions: partitions, want: harness.Want{}, seen: map[string][]byte{}}
}

func (f *flow) pathAt(addr string) env {
	return env{"SLUICE_SINK_LAKE_PATH": "hdfs://" + addr + f.root + "/%Y/%m/%d/%H"}
}

// sink is a worker's environment.
func (f *flow) sink(more ...env) env {
	return f.kafka.Env().With(f.pathAt(f.hdfs.Addrs[0]), env{
		"SLUICE_KAFKA_SESSION_TIMEOUT": "3s",
		"SLUICE_SINK_LAKE_TYPE":        "hdfs",
		"SLUICE_SINK_LAKE_TOPICS":      f.name,
		"SLUICE_SINK_LAKE_GROUP_ID":    f.name,
		"SLUICE_SINK_LAKE_BACKOFF_MAX": "1s",
		rollInterval:                   "1s",
	}).With(more...)
}

// tail makes a log, and returns the environment of a source that follows it.
func (f *flow) tail(t *testing.T) (*harness.Log, env) {
	t.Helper()
	dir := t.TempDir()
	return harness.NewLog(t, filepath.Join(dir, "app.log"), "app"), f.kafka.Env().With(env{
		"SLUICE_AGENT_ID": f.name,
		// A killed agent's open transaction would hold up the other tests' agents.
		"SLUICE_KAFKA_POSITIONS_TOPIC": f.name + "-positions",
		"SLUICE_SOURCE_APP_TYPE":       "tail",
		"SLUICE_SOURCE_APP_PATHS":      filepath.Join(dir, "*.log"),
		"SLUICE_SOURCE_APP_TOPIC":      f.name,
	})
}

// write adds lines to the log and to what is wanted.
func (f *flow) write(t *testing.T, log *harness.Log, lines int) {
	t.Helper()
	harness.Must(t, log.Write(lines))
	f.want[log.Stream] = log.Lines
}

func streamOf(partition int32) string { return fmt.Sprint("p", partition) }

// produce adds n records to each partition. A record's number is its offset,
// and its time is in the first hour for an even one, and else in the next.
func (f *flow) produce(t *testing.T, n int) {
	t.Helper()
	var records []*kgo.Record
	for partition := range f.partitions {
		stream := streamOf(partition)
		from := f.want[stream]
		for i, record := range harness.Records(partition, stream, from, from+n) {
			at := firstHour.Add(time.Duration((from+i)%2) * time.Hour)
			record.Headers = []kgo.RecordHeader{{Key: "timestamp", Value: strconv.AppendInt(nil, at.UnixMilli(), 10)}}
			records = append(records, record)
		}
		f.want[stream] += n
	}
	f.kafka.Produce(t, f.name, records...)
}

func (f *flow) committed(t *testing.T) harness.Offsets {
	t.Helper()
	return f.kafka.Committed(t, f.name, f.name)
}

func (f *flow) files(t *testing.T) []harness.File {
	t.Helper()
	return f.hdfs.ReadTree(t, f.root)
}

// observe checks what must hold at every moment, for records made by produce:
// all below the committed offsets is visible, nothing is there twice or in part,
// and no file changes once it is visible. It returns the committed offsets.
func (f *flow) observe(t *testing.T) harness.Offsets {
	t.Helper()
	committed := f.committed(t) // before the files, which may only gain
	files := f.files(t)
	below := harness.Want{}
	for partition, offset := range committed {
		below[streamOf(partition)] = int(offset)
	}
	if report := harness.Check(files, below); report.Lost > 0 {
		t.Fatalf("the committed offsets %v are ahead of what is visible, by %d records", committed, report.Lost)
	}
	if report := harness.Check(files, f.want); report.Repeated+report.Torn+report.Reordered > 0 {
		t.Fatal(report.Err())
	}
	for _, file := range files {
		if earlier, ok := f.seen[file.Path]; ok && !bytes.Equal(earlier, file.Data) {
			t.Fatalf("%s was visible with %d bytes, and now has %d", file.Path, len(earlier), len(file.Data))
		}
		f.seen[file.Path] = file.Data
		name, numbers := parseName(t, file), lineNumbers(file)
		if len(numbers) == 0 || numbers[0] != name.first || numbers[len(numbers)-1] != name.last {
			t.Fatalf("%s does not hold the range in its name, but %v", file.Path, numbers)
		}
		if slices.ContainsFunc(numbers, func(n int) bool { return path.Dir(file.Path) != f.root+hourDirs[n%2] }) {
			t.Fatalf("%s holds records of another hour: %v", file.Path, numbers)
		}
	}
	return committed
}

// awaitDelivered waits until the lag is 0, and then requires every record that
// produce made to be there at once, exactly once.
func (f *flow) awaitDelivered(t *testing.T) {
	t.Helper()
	f.kafka.AwaitNoLag(t, f.name, f.name)
	f.observe(t)
	harness.Must(t, harness.Check(f.files(t), f.want).Err())
}

// awaitShipped is awaitDelivered for the lines of a log. It also requires them
// in order from one file of a partition to the next, and returns each partition's text.
func (f *flow) awaitShipped(t *testing.T, agent *harness.Sluice, log *harness.Log) []harness.File {
	t.Helper()
	f.want[log.Stream] = log.Lines
	agent.Metrics(t) // an earlier life may have shipped everything, and one that is just starting cannot take a signal yet
	// The source's counters start again with each life, but its last line is certain.
	last := string(harness.AppendLine(nil, log.Stream, log.Lines-1))
	harness.Eventually(t, func() error {
		if !agent.Running() {
			t.Fatalf("the agent ended: %s", agent.Wait())
		}
		if ends := f.kafka.Ends(t, f.name).Sum(); ends < int64(log.Lines) {
			return fmt.Errorf("the topic has %d offsets, for %d lines", ends, log.Lines)
		}
		f.kafka.AwaitNoLag(t, f.name, f.name)
		files := f.files(t)
		if !slices.ContainsFunc(files, func(file harness.File) bool { return bytes.Contains(file.Data, []byte(last)) }) {
			return fmt.Errorf("the last line is not there: %w", harness.Check(files, f.want).Err())
		}
		return nil
	})
	f.kafka.AwaitNoLag(t, f.name, f.name)
	partitions := byPartition(t, f.files(t))
	harness.Must(t, harness.Check(partitions, f.want).Err())
	return partitions
}

// byPartition joins each partition's files in the order of their offsets.
func byPartition(t *testing.T, files []harness.File) []harness.File {
	t.Helper()
	slices.SortFunc(files, func(a, b harness.File) int { return strings.Compare(path.Base(a.Path), path.Base(b.Path)) })
	var joined []harness.File
	for _, file := range files {
		name := fmt.Sprint("partition ", parseName(t, file).partition)
		if len(joined) == 0 || joined[len(joined)-1].Path != name {
			joined = append(joined, harness.File{Path: name})
		}
		last := &joined[len(joined)-1]
		last.Data = append(last.Data, file.Data...)
	}
	return joined
}

var namePattern = regexp.MustCompile(`-(\d+)-(\d{19})-(\d{19})-[0-9a-f]+(\.[a-z0-9.]+)?$`)

type fileName struct{ partition, first, last int }

func parseName(t *testing.T, file harness.File) (name fileName) {
	t.Helper()
	parts := namePattern.FindStringSubmatch(file.Path)
	if parts == nil {
		t.Fatalf("%s is visible, and is not named topic-partition-first-last-id", file.Path)
	}
	name.partition, _ = strconv.Atoi(parts[1])
	name.first, _ = strconv.Atoi(parts[2])
	name.last, _ = strconv.Atoi(parts[3])
	return name
}

func lineNumbers(file harness.File) (numbers []int) {
	for line := range bytes.Lines(file.Data) {
		_, n, _ := harness.ParseLine(bytes.TrimSuffix(line, []byte("\n")))
		numbers = append(numbers, n)
	}
	return numbers
}

// state returns the paths in the sink's state that lie in a folder of the given name.
func (f *flow) state(t *testing.T, folder string) (paths []string) {
	t.Helper()
	client := f.hdfs.Client(t)
	harness.Must(t, client.Walk(f.root+"/_sluice", func(name string, _ fs.FileInfo, err error) error {
		if os.IsNotExist(err) {
			return nil
		}
		if strings.Contains(name, "/"+folder+"/") {
			paths = append(paths, name)
		}
		return err
	}))
	return paths
}

func (f *flow) requireNothingStaged(t *testing.T) {
	t.Helper()
	if left := f.state(t, "_staged"); len(left) > 0 {
		t.Errorf("left staged: %q", left)
	}
}

// awaitMetric waits until a metric's series add up to at least so much.
func awaitMetric(t *testing.T, s *harness.Sluice, name string, least int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if sum := s.Metrics(t).Sum(name); sum < float64(least) {
			return fmt.Errorf("%s is %v, want at least %d", name, sum, least)
		}
		return nil
	})
}

// awaitTaken waits until a worker has taken n records into its transactions.
func awaitTaken(t *testing.T, worker *harness.Sluice, n int) {
	t.Helper()
	awaitMetric(t, worker, "sluice_sink_events_attempted_total", n)
}

// awaitMoreErrors waits until a worker's sink has failed n more times.
func awaitMoreErrors(t *testing.T, worker *harness.Sluice, n int) {
	t.Helper()
	const errors = "sluice_sink_errors_total"
	awaitMetric(t, worker, errors, int(worker.Metrics(t).Sum(errors))+n)
}
