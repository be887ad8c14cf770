// Package tablestest runs a sink's keeper on any file system and catalog. The test plays the workers.
// Kafka is an in-process broker whose topic is empty, so a directory is complete as soon as its hour is over.
package tablestest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/internal/keeper"
	"sluice/bridge/internal/keepertest"
	"sluice/bridge/kafka"
	"sluice/bridge/markers"
	"sluice/bridge/metrics"
	"sluice/bridge/tables"
	"sluice/internal/hivetable"
	"sluice/internal/maintenance"
	"sluice/internal/schema"
	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/rootdir"
	"sluice/sinks/scratch"
	"sluice/sinks/sinktest"
	"sluice/sinks/storage"
)

// Every lake has these.
const (
	Topic   = "logs"
	Group   = "lake"
	Marker  = "_SUCCESS"
	topicID = "AAAAAAAAAAAAAAAAAAAAAQ"
)

// Servers are what lakes share.
type Servers struct {
	FS      storage.FS
	Address string // before a path in its URL
	NewRoot func(*testing.T) string
	Catalog tables.Catalog

	kafka *kafka.Cluster
}

// StartBroker must come before the first lake.
func (s *Servers) StartBroker(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, Topic, "positions"))
	sinktest.Scene{T: t}.Must(err)
	t.Cleanup(broker.Close)
	s.kafka = &kafka.Cluster{Brokers: broker.ListenAddrs(), PositionsTopic: "positions"}
}

// Lake is one sink, with a directory for each hour.
type Lake struct {
	sinktest.Scene
	Servers *Servers

	// These may be changed between two keepers.
	Settings   tables.Settings
	Marker     string
	TargetSize int64
	Horizon    time.Duration
	Now        func() time.Time

	// Stored counts the records so far, of which each has its number as its body.
	Stored int64

	layout *layout.Layout
	next   map[int32]int64 // offset, by partition
}

var lakes atomic.Int64

// NewLake returns an empty one with a table, merges and markers.
func (s *Servers) NewLake(t *testing.T) *Lake {
	l := &Lake{
		Scene: sinktest.Scene{T: t, FS: s.FS, Root: s.NewRoot(t)}, Servers: s,
		Settings: tables.Settings{Table: fmt.Sprintf("default.lake_%d", lakes.Add(1)), Merge: true, TableInterval: time.Millisecond},
		Marker:   Marker, TargetSize: 1 << 20, Horizon: time.Hour, Now: time.Now, next: map[int32]int64{},
	}
	var err error
	l.layout, err = layout.New(layout.Options{Path: l.Root + "/day=%Y-%m-%d/hour=%H"})
	l.Must(err)
	return l
}

// DirOf returns the directory of a time.
func DirOf(t time.Time) string { return t.UTC().Format("day=2006-01-02/hour=15") }

// DeadBody makes a record a dead letter.
const DeadBody = "dead"

func refuseDead(r *kgo.Record) error {
	if string(r.Value) == DeadBody {
		return errors.New("refused")
	}
	return nil
}

// Deliver commits so many transactions on a partition, each with two records of one time and then any further bodies.
func (l *Lake) Deliver(partition int32, at time.Time, transactions int, further ...string) {
	l.T.Helper()
	worker := l.Worker(l.layout, l.Horizon, l.Settings.Work(), refuseDead)
	lease, err := sinktest.ClaimOf(l.T.Context(), worker, sinks.Partition{Group: Group, Topic: Topic, TopicID: topicID, Number: partition})
	l.Must(err)
	for range transactions {
		var records []*kgo.Record
		for _, body := range append([]string{strconv.FormatInt(l.Stored, 10), strconv.FormatInt(l.Stored+1, 10)}, further...) {
			records = append(records, &kgo.Record{Topic: Topic, Partition: partition, Offset: l.next[partition], Value: []byte(body), Timestamp: at})
			l.next[partition]++
		}
		l.Stored += 2
		l.Must(sinktest.Deliver(l.T.Context(), lease, records))
	}
}

// Sink returns the sink as a process sees it that reaches the file system and the catalog through around, if that is not nil.
func (l *Lake) Sink(around func(sinktest.Call) error) tables.Sink {
	fs, catalog := l.FS, l.Servers.Catalog
	if around != nil {
		fs, catalog = sinktest.Faulty{FS: fs, Around: around}, faultyCatalog{catalog, around}
	}
	if l.Settings.Table == "" {
		catalog = nil
	}
	root := rootdir.New(fs, l.Servers.Address, l.Root)
	return tables.Sink{
		Settings: l.Settings, Name: "lake", Root: root, Layout: l.layout, GroupID: Group, OnlyTopic: Topic, Catalog: catalog,
		Reads: func(topic string) bool { return topic == Topic }, Describe: l.describe,
		Markers: markers.Sink{
			Settings: markers.Settings{Marker: l.Marker, Interval: time.Millisecond},
			Name:     "lake", Root: root, Layout: l.layout, GroupID: Group, Topics: []string{Topic},
		},
		Maintenance: maintenance.Config{
			Horizon: l.Horizon, Merger: format.NewMerger(nil, 1<<26), Scratch: scratch.NewSpace(l.T.TempDir(), 1<<30, 1<<30), TargetSize: l.TargetSize, Now: l.Now,
		},
	}
}

func (l *Lake) describe(context.Context, string) (hivetable.Files, error) {
	columns, err := schema.Read(`{"type":"record","name":"Line","fields":[{"name":"line","type":"string"}]}`)
	return hivetable.Files{Format: hivetable.Text, Schema: columns, Location: l.Servers.Address + l.Root, Levels: []string{"day", "hour"}}, err
}

// Keeper is a keeper whose rounds the test runs.
type Keeper struct {
	keepertest.Keeper
	Metrics *metrics.Registry
}

// Keeper returns a new process's keeper. Around is as for Sink.
func (l *Lake) Keeper(around func(sinktest.Call) error) Keeper {
	sink, registry := l.Sink(around), metrics.NewRegistry(zerolog.Nop())
	m := registry.Add(metrics.Sink, "lake", "file", []string{Topic})
	k := keepertest.New(l.T, keeper.Config{
		Kafka: l.Servers.kafka, GroupID: Group, Interval: sink.Interval(), Metrics: m, Steps: tables.NewSteps(sink, l.Servers.kafka, m),
	}, Topic, sink.Root)
	return Keeper{k, registry}
}

// Keep has a new keeper run a round, which must succeed.
func (l *Lake) Keep() {
	l.T.Helper()
	l.Must(l.Keeper(nil).Round())
}

// Put writes a file below the root, as another program would.
func (l *Lake) Put(file, content string) {
	l.T.Helper()
	file = path.Join(l.Root, file)
	l.Must(l.FS.MkdirAll(l.T.Context(), path.Dir(file)))
	l.Must(storage.IgnoreMissing(l.FS.Remove(l.T.Context(), file)))
	l.Must(l.FS.Put(l.T.Context(), file, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}))
}

// Names returns the names in a directory below the root.
func (l *Lake) Names(dir string) (names []string) {
	l.T.Helper()
	entries, err := l.FS.List(l.T.Context(), path.Join(l.Root, dir))
	l.Must(storage.IgnoreMissing(err))
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return names
}

// DataFiles returns the paths of the sink's files in a directory.
func (l *Lake) DataFiles(dir string) (files []string) {
	for _, name := range l.Names(dir) {
		if strings.HasPrefix(name, Topic+"-") && strings.HasSuffix(name, ".txt") {
			files = append(files, dir+"/"+name)
		}
	}
	return files
}

// Registered asks the catalog whether a directory is a partition.
func (l *Lake) Registered(dir string) bool {
	l.T.Helper()
	files, err := l.describe(l.T.Context(), Topic)
	l.Must(err)
	want, err := hivetable.New(l.Settings.Table, files, hivetable.Hive)
	l.Must(err)
	lacking, err := l.Servers.Catalog.Unregistered(l.T.Context(), want, []string{dir})
	l.Must(err)
	return len(lacking) == 0
}

// Changes reads the keeper's log.
func (l *Lake) Changes() *ledger.Changes {
	l.T.Helper()
	changes, err := ledger.ReadChanges(l.T.Context(), rootdir.New(l.FS, "", l.Root), Group)
	l.Must(err)
	return changes
}
