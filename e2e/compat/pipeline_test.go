package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/e2e/harness"
)

// The streams of lines. The log has the first two, and those without a readable time become dead letters.
const (
	timed   = "timed"
	untimed = "untimed"
	spooled = "spooled"
)

const markerName = "_SUCCESS"

// firstHour is long past, so that its marker and those of the next hours are due at once.
var firstHour = time.Date(2024, 3, 5, 10, 30, 0, 0, time.UTC)

// pipeline is a log, a spooling directory, a topic and a directory, and the settings that move lines along them.
type pipeline struct {
	t             *testing.T
	kafka         *harness.Kafka
	hdfs          *harness.HDFS
	topic, root   string
	agent, worker harness.Env
	sinks         []string // one, or the members of a group
	log           *harness.Log
	spool         string
	lines         harness.Want // written so far

	broker, nameNode *tripwire
}

func newPipeline(t *testing.T, sinks []string) *pipeline {
	t.Helper()
	p := &pipeline{t: t, sinks: sinks, spool: t.TempDir(), lines: harness.Want{}, log: harness.NewLog(t, filepath.Join(t.TempDir(), "app.log"), "")}
	p.kafka, p.hdfs = harness.Shared(t)
	p.topic = p.kafka.Topic(t, 2)
	p.root = "/" + p.topic
	p.broker, p.nameNode = beforeBroker(t, p.kafka), beforeNameNode(t, p.hdfs)
	p.agent = harness.Env{
		"SLUICE_KAFKA_BROKERS":             p.broker.addr,
		"SLUICE_AGENT_ID":                  p.topic,
		"SLUICE_KAFKA_POSITIONS_TOPIC":     p.topic + "-positions",
		"SLUICE_SOURCE_BATCH_TYPE":         "spool",
		"SLUICE_SOURCE_BATCH_DIR":          p.spool,
		"SLUICE_SOURCE_BATCH_TOPIC":        p.topic,
		"SLUICE_SOURCE_BATCH_SETTLE_TIME":  "0s",
		"SLUICE_SOURCE_BATCH_ORDER":        "name",
		"SLUICE_SOURCE_BATCH_INTERCEPTORS": "time",
		"SLUICE_SOURCE_APP_TYPE":           "tail",
		"SLUICE_SOURCE_APP_PATHS":          p.log.Path,
		"SLUICE_SOURCE_APP_TOPIC":          p.topic,
		"SLUICE_SOURCE_APP_SPREAD":         "true",
		"SLUICE_SOURCE_APP_ROTATE_WAIT":    "1s",
		"SLUICE_SOURCE_APP_INTERCEPTORS":   "time",
		"SLUICE_INTERCEPTOR_TIME_TYPE":     "regex_extractor",
		"SLUICE_INTERCEPTOR_TIME_PATTERN":  `^(?<timestamp>\w+)`,
	}
	p.worker = p.kafka.Env().With(
		harness.Env{"SLUICE_KAFKA_SESSION_TIMEOUT": "3s", "SLUICE_KAFKA_POSITIONS_TOPIC": p.topic + "-positions"},
		p.forEachSink(harness.Env{"TYPE": "hdfs", "ROLL_INTERVAL": "1s", "DONE_MARKER": markerName, "DONE_INTERVAL": "1s"}))
	for _, sink := range sinks {
		p.worker["SLUICE_SINK_"+sink+"_PATH"] = "hdfs://" + p.nameNode.addr + path.Join(p.root, sink, "%Y%m%d%H")
	}
	consumer := "SLUICE_SINK_" + sinks[0] + "_"
	if len(sinks) > 1 {
		consumer = "SLUICE_GROUP_LAKES_"
		p.worker[consumer+"TYPE"], p.worker[consumer+"SINKS"] = "load_balance", strings.Join(sinks, ",")
	}
	p.worker[consumer+"TOPICS"], p.worker[consumer+"GROUP_ID"] = p.topic, p.topic
	return p
}

// forEachSink gives every sink the same settings, which are named without their prefix.
func (p *pipeline) forEachSink(settings harness.Env) harness.Env {
	env := harness.Env{}
	for _, sink := range p.sinks {
		for name, value := range settings {
			env["SLUICE_SINK_"+sink+"_"+name] = value
		}
	}
	return env
}

// readable is the lines that need no replay.
func (p *pipeline) readable() harness.Want {
	return harness.Want{timed: p.lines[timed], spooled: p.lines[spooled]}
}

func (p *pipeline) start(b build, env harness.Env) *harness.Sluice {
	p.t.Helper()
	s := harness.NewSluice(p.t, b.binary, env)
	s.Name = b.name
	harness.Start(p.t, s.Process)
	return s
}

// write adds lines for an hour, for the first hour, whose marker the other build has written, and without a time.
// It also spools a file.
func (p *pipeline) write(hour time.Time) {
	p.t.Helper()
	var text []byte
	add := func(stream, when string) {
		text = append(harness.AppendLine(append(text, when+" "...), stream, p.lines[stream]), '\n')
		p.lines[stream]++
	}
	for range 500 {
		add(timed, fmt.Sprint(hour.UnixMilli()))
		add(timed, fmt.Sprint(firstHour.UnixMilli()))
		add(untimed, "noon")
	}
	file, err := os.OpenFile(p.log.Path, os.O_WRONLY|os.O_APPEND, 0)
	harness.Must(p.t, err)
	defer file.Close()
	_, err = file.Write(text)
	harness.Must(p.t, err)

	text = nil
	for range 500 {
		add(spooled, fmt.Sprint(hour.UnixMilli()))
	}
	hidden := filepath.Join(p.spool, ".incoming")
	harness.Must(p.t, os.WriteFile(hidden, text, 0o644))
	harness.Must(p.t, os.Rename(hidden, filepath.Join(p.spool, fmt.Sprintf("%06d.log", p.lines[spooled]))))
}

// stored reads the data files with Hadoop's client, and takes the time off each line.
func (p *pipeline) stored() []harness.File {
	p.t.Helper()
	files := p.hdfs.ReadTree(p.t, p.root)
	for i, file := range files {
		files[i].Data = nil
		for line := range bytes.Lines(file.Data) {
			_, rest, _ := bytes.Cut(line, []byte(" "))
			files[i].Data = append(files[i].Data, rest...)
		}
	}
	return files
}

// requireOnce requires the wanted lines, each once, and no others.
func (p *pipeline) requireOnce(want harness.Want) {
	p.t.Helper()
	harness.Must(p.t, harness.Check(p.stored(), want).Err())
}

// awaitStoredAndMarked waits until every readable line is there once, and each directory's marker counts its lines.
func (p *pipeline) awaitStoredAndMarked() {
	p.t.Helper()
	client := p.hdfs.Client(p.t)
	harness.Eventually(p.t, func() error {
		files := p.stored()
		if err := harness.Check(files, p.readable()).Err(); err != nil {
			return err
		}
		lines := map[string]int{}
		for _, file := range files {
			lines[path.Dir(file.Path)] += bytes.Count(file.Data, []byte("\n"))
		}
		for dir, want := range lines {
			text, err := client.ReadFile(path.Join(dir, markerName))
			if err != nil {
				return err
			}
			var marker struct{ Records int }
			if err := json.Unmarshal(text, &marker); err != nil || marker.Records != want {
				return fmt.Errorf("%s has %d lines, and its marker says %s", dir, want, text)
			}
		}
		return nil
	})
	p.kafka.AwaitNoLag(p.t, p.topic, p.topic)
}

// requireVerified has a build balance the sources' lines against the receipts.
func (p *pipeline) requireVerified(b build, flags ...string) {
	p.t.Helper()
	var report struct {
		Sinks []struct{ Partitions []struct{ Stored, Dead int } }
	}
	printed := mustRun(p.t, b.binary, p.worker, append([]string{"verify", "--balance", "require", "--json"}, flags...)...)
	harness.Must(p.t, json.Unmarshal([]byte(printed), &report))
	stored, dead := 0, 0
	for _, partition := range report.Sinks[0].Partitions {
		stored, dead = stored+partition.Stored, dead+partition.Dead
	}
	if stored != p.lines[timed]+p.lines[spooled] || dead != p.lines[untimed] {
		p.t.Errorf("verify of %s counts %d stored and %d dead, of %v", b.name, stored, dead, p.lines)
	}
}
