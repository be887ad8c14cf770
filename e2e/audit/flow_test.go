// Package audit runs status, verify, done markers and offsets reset against real Kafka and HDFS.
package audit

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type env = harness.Env

// briefSession is for a worker that is killed, so that the next need not wait long.
var briefSession = env{"SLUICE_KAFKA_SESSION_TIMEOUT": "3s"}

// hour is the time of the records that produce makes, and hourDir their directory.
var hour = time.Date(2024, 3, 5, 10, 30, 0, 0, time.UTC)

const hourDir = "/2024/03/05/10"

// flow is one topic, its consumer group and its directory, all of one name.
type flow struct {
	t          *testing.T
	kafka      *harness.Kafka
	hdfs       *harness.HDFS
	client     *hdfs.Client
	name, root string
	sink       env // a worker's environment
	want       harness.Want
}

func newFlow(t *testing.T, partitions int32, more ...env) *flow {
	t.Helper()
	harness.Binary(t)
	f := &flow{t: t, want: harness.Want{}}
	f.kafka, f.hdfs = harness.Shared(t)
	f.client, f.name = f.hdfs.Client(t), f.kafka.Topic(t, partitions)
	f.root = "/" + f.name
	f.sink = f.cluster().With(env{
		"SLUICE_KAFKA_SESSION_TIMEOUT": "1m", // so that a busy machine causes no second claim
		"SLUICE_SINK_LAKE_TYPE":        "hdfs",
		"SLUICE_SINK_LAKE_TOPICS":      f.name,
		"SLUICE_SINK_LAKE_GROUP_ID":    f.name,
		"SLUICE_SINK_LAKE_PATH":        f.hdfs.URL + f.root + "/%Y/%m/%d/%H",
	}).With(more...)
	return f
}

func (f *flow) cluster() env {
	return f.kafka.Env().With(env{"SLUICE_KAFKA_POSITIONS_TOPIC": f.name + "-positions"})
}

// produce adds n records to a partition. A record's number is its offset.
func (f *flow) produce(partition int32, n int) {
	f.t.Helper()
	f.kafka.Produce(f.t, f.name, f.records(partition, n)...)
}

func (f *flow) records(partition int32, n int) []*kgo.Record {
	stream := "p" + strconv.Itoa(int(partition))
	records := harness.Records(partition, stream, f.want[stream], f.want[stream]+n)
	for _, record := range records {
		record.Headers = []kgo.RecordHeader{{Key: "timestamp", Value: strconv.AppendInt(nil, hour.UnixMilli(), 10)}}
	}
	f.want[stream] += n
	return records
}

// drain stores all that the topic holds.
func (f *flow) drain() {
	f.t.Helper()
	harness.MustRun(f.t, f.sink, "run", "--once")
}

func (f *flow) files() []harness.File {
	f.t.Helper()
	return f.hdfs.ReadTree(f.t, f.root)
}

// logFile is the file of an agent's one source, which takes an event's time from after "at=".
type logFile struct {
	t     *testing.T
	path  string
	agent env
}

func (f *flow) newLog(agent string) logFile {
	l := logFile{t: f.t, path: filepath.Join(f.t.TempDir(), "app.log")}
	harness.Must(f.t, os.WriteFile(l.path, nil, 0o644))
	l.agent = f.cluster().With(env{
		"SLUICE_AGENT_ID":                 f.name + "-" + agent,
		"SLUICE_SOURCE_APP_TYPE":          "tail",
		"SLUICE_SOURCE_APP_PATHS":         l.path,
		"SLUICE_SOURCE_APP_TOPIC":         f.name,
		"SLUICE_SOURCE_APP_INTERCEPTORS":  "time",
		"SLUICE_INTERCEPTOR_TIME_TYPE":    "regex_extractor",
		"SLUICE_INTERCEPTOR_TIME_PATTERN": `at=(?<timestamp>\w+)`,
	})
	return l
}

func (l logFile) label() string { return l.agent["SLUICE_AGENT_ID"] + "/app" }

func (l logFile) append(line string, times int) {
	l.t.Helper()
	l.write(strings.Repeat(line+"\n", times))
}

func (l logFile) write(text string) {
	l.t.Helper()
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND, 0)
	harness.Must(l.t, err)
	defer file.Close()
	_, err = file.WriteString(text)
	harness.Must(l.t, err)
}

func (l logFile) ship() {
	l.t.Helper()
	harness.MustRun(l.t, l.agent, "run", "--once")
}

func stamp(t time.Time) string { return "at=" + strconv.FormatInt(t.UnixMilli(), 10) }

// ask runs a command with --json, requires an exit code, and reads what it printed.
func ask[T any](t *testing.T, settings env, code int, args ...string) (answer T) {
	t.Helper()
	result := harness.Run(t, settings, append(args, "--json")...)
	if err := json.Unmarshal([]byte(result.Stdout), &answer); err != nil || result.Code != code {
		t.Fatalf("sluice %v exited %d, want %d and JSON:\n%s", args, result.Code, code, result.Stdout)
	}
	return answer
}

var says = harness.Says

// tripwire stands before the NameNode, and can keep a process from learning that a rename was made.
type tripwire struct {
	renames atomic.Int64 // until it trips
	tripped chan struct{}
	done    <-chan struct{}
}

// wire makes the sink's path lead through a tripwire.
func (f *flow) wire() *tripwire {
	w := &tripwire{tripped: make(chan struct{}), done: f.t.Context().Done()}
	proxy := harness.NewRelay(f.t, local.FreeAddr(), f.hdfs.Addrs[0], w.relay)
	f.sink["SLUICE_SINK_LAKE_PATH"] = strings.Replace(f.sink["SLUICE_SINK_LAKE_PATH"], f.hdfs.Addrs[0], proxy.Addr, 1)
	return w
}

// relay follows Hadoop's RPC protocol: a seven-byte greeting and a frame of context, then a request and its reply in turn.
func (w *tripwire) relay(client, server net.Conn) {
	if _, err := io.CopyN(server, client, 7); err != nil {
		return
	}
	if _, err := harness.ReadFrame(io.TeeReader(client, server)); err != nil {
		return
	}
	for {
		request, err := harness.ReadFrame(io.TeeReader(client, server))
		if err != nil {
			return
		}
		reply, err := harness.ReadFrame(server)
		if err != nil {
			return
		}
		if bytes.Contains(request, []byte("rename2")) && w.renames.Add(-1) == 0 {
			close(w.tripped)
			<-w.done
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
	}
}

// killAfter runs a command, and kills it once the NameNode has made so many of its renames.
func (w *tripwire) killAfter(t *testing.T, renames int, settings env, args ...string) {
	t.Helper()
	w.renames.Store(int64(renames))
	s := harness.StartSluice(t, settings.With(briefSession), args...)
	select {
	case <-w.tripped:
		s.Kill()
	case <-s.Done():
		t.Fatalf("%s ended before its rename number %d", s.Name, renames)
	case <-time.After(harness.Patience):
		t.Fatalf("%s has not made %d renames", s.Name, renames)
	}
}
