package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/e2e/harness"
)

// report is verify's JSON, as a user's script would read it.
type report struct {
	OK    bool
	Sinks []struct {
		Partitions []account
		Checked    int `json:"files_checked"`
		Balances   []balance
	}
	Faults []fault
}

type account struct{ Stored, Dead, Lost, Skipped, Pending, Missing, Rewound, Repeated int }

type balance struct {
	Verdict                               string
	Read, Filtered, Stored, Dead, Pending int
}

type fault struct {
	Kind, File string
	Range      offsets
}

type offsets struct{ Partition, First, Last int }

// verify requires exactly these faults, and the exit code that goes with them.
func (f *flow) verify(flags string, want ...fault) report {
	f.t.Helper()
	r := ask[report](f.t, f.sink, min(len(want), 1), strings.Fields("verify "+flags)...)
	if !slices.Equal(r.Faults, want) || r.OK != (len(want) == 0) {
		f.t.Fatalf("verify %s: ok is %v, with the faults\n%+v, want\n%+v", flags, r.OK, r.Faults, want)
	}
	return r
}

func (f *flow) requireAccounts(r report, want ...account) {
	f.t.Helper()
	if got := r.Sinks[0].Partitions; !slices.Equal(got, want) {
		f.t.Fatalf("the accounts are\n%+v, want\n%+v", got, want)
	}
}

// newStored returns a flow with three files of 100 records, and the middle one.
func newStored(t *testing.T) (*flow, harness.File) {
	t.Helper()
	f := newFlow(t, 1, env{"SLUICE_SINK_LAKE_ROLL_COUNT": "100"})
	f.produce(0, 300)
	f.drain()
	files := f.files()
	if len(files) != 3 {
		t.Fatalf("%d files, want 3", len(files))
	}
	return f, files[1]
}

var middle = offsets{0, 100, 199}

// put writes a file in place of any that is there.
func (f *flow) put(name string, data []byte) {
	f.t.Helper()
	harness.Must(f.t, errors.Join(f.client.RemoveAll(name), f.client.MkdirAll(path.Dir(name), 0o755)))
	file, err := f.client.Create(name)
	harness.Must(f.t, err)
	_, err = file.Write(data)
	harness.Must(f.t, err)
	harness.Eventually(f.t, file.Close) // until the NameNode has heard of the block
}

// receipt returns the path of the one whose transaction begins at an offset, and has files.
func (f *flow) receipt(from int) (found string) {
	f.t.Helper()
	harness.Must(f.t, f.client.Walk(f.root+"/_sluice", func(name string, _ fs.FileInfo, err error) error {
		if strings.Contains(name, fmt.Sprintf("/_receipts/_0-0-%019d-", from)) {
			if content, _ := f.client.ReadFile(name); bytes.Contains(content, []byte(`"files"`)) {
				found = name
			}
		}
		return err
	}))
	if found == "" {
		f.t.Fatalf("no receipt begins at %d", from)
	}
	return found
}

func TestVerifyCatchesDamagedFiles(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		kind, blind, finds string // the flags that do not look so far, and the least that do
		damage             func(f *flow, file harness.File) (path string)
	}{
		"deleted": {"missing", "", "--files", func(f *flow, file harness.File) string {
			harness.Must(f.t, f.client.Remove(file.Path))
			return file.Path
		}},
		"truncated": {"length", "", "--files", func(f *flow, file harness.File) string {
			f.put(file.Path, file.Data[:len(file.Data)-1])
			return file.Path
		}},
		"one byte changed": {"checksum", "--files", "--deep", func(f *flow, file harness.File) string {
			file.Data[len(file.Data)/2] ^= 1
			f.put(file.Path, file.Data)
			return file.Path
		}},
		"copied to another hour": {"duplicate", "", "--files", func(f *flow, file harness.File) string {
			to := f.root + "/2024/03/05/11/" + path.Base(file.Path)
			f.put(to, file.Data)
			return to
		}},
		"copied under another name": {"duplicate", "", "--files", func(f *flow, file harness.File) string {
			to := f.root + hourDir + "/backup.txt"
			f.put(to, file.Data)
			return to
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, file := newStored(t)
			url := f.hdfs.URL + c.damage(f, file)
			f.requireAccounts(f.verify(c.blind), account{Stored: 300})
			f.verify(c.finds, fault{c.kind, url, middle})
			says(t, f.sink, "verify --deep", 1, "FAULT "+c.kind, f.name+"-0 offsets 100 to 199", url)
		})
	}
}

func TestVerifyCatchesAMissingReceipt(t *testing.T) {
	t.Parallel()
	f, file := newStored(t)
	f.put(f.root+hourDir+"/notes.txt", []byte("another program's\n"))
	says(t, f.sink, "verify --deep", 0, "3 files checked", "1 files not checked", "Every offset is accounted for")
	receipt := f.receipt(100)
	harness.Must(t, f.client.Remove(receipt))
	gap := fault{"gap", f.hdfs.URL + path.Dir(receipt), middle}
	f.requireAccounts(f.verify("", gap), account{Stored: 200, Missing: 100})
	f.verify("--files", fault{"unlisted", f.hdfs.URL + file.Path, middle}, gap)

	harness.Must(t, f.client.Remove(f.receipt(200))) // the last has no neighbour after it
	gap.Range.Last = 299
	f.verify("", gap)
}

func TestVerifyCatchesRetention(t *testing.T) {
	t.Parallel()
	f, _ := newStored(t)
	f.produce(0, 100)
	var start kadm.Offsets
	start.AddOffset(f.name, 0, 360, -1)
	deleted, err := f.kafka.Admin.DeleteRecords(harness.Context(t), start)
	harness.Must(t, errors.Join(err, deleted.Error()))

	lost := fault{Kind: "retention", Range: offsets{0, 300, 359}}
	f.requireAccounts(f.verify("", lost), account{Stored: 300, Lost: 60, Pending: 40})
	f.drain()
	f.requireAccounts(f.verify("--deep", lost), account{Stored: 340, Lost: 60})

	between := time.Now().Format(time.RFC3339Nano)
	f.produce(0, 7)
	f.drain()
	since := f.verify("--deep --since " + between)
	if f.requireAccounts(since, account{Stored: 7}); since.Sinks[0].Checked != 1 {
		t.Errorf("%d files were checked for the time range, want 1", since.Sinks[0].Checked)
	}
	f.requireAccounts(f.verify("--deep --until "+between, lost), account{Stored: 340, Lost: 60})
}

func TestVerifyBalancesTheSources(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	log := f.newLog("a")
	log.agent = log.agent.With(env{
		"SLUICE_SOURCE_APP_INTERCEPTORS": "time,quiet", "SLUICE_INTERCEPTOR_QUIET_TYPE": "regex_filter",
		"SLUICE_INTERCEPTOR_QUIET_PATTERN": "DEBUG", "SLUICE_INTERCEPTOR_QUIET_EXCLUDE": "true",
	})
	log.append(stamp(hour), 50)
	log.append("DEBUG", 7)
	log.append("at=noon", 3)
	log.ship()
	f.drain()
	log.append(stamp(hour), 20)
	log.ship()
	want := balance{Verdict: "balanced", Read: 80, Filtered: 7, Stored: 50, Dead: 3, Pending: 20}
	if got := f.verify("--deep --balance require").Sinks[0].Balances; !slices.Equal(got, []balance{want}) {
		t.Fatalf("the balances are %+v, want %+v", got, want)
	}
	says(t, f.sink, "verify", 0, "80 read = 7 filtered + 50 stored + 3 dead + 20 pending")

	f.produce(0, 1) // another program's
	says(t, f.sink, "verify", 0, "something else writes there too")
	f.verify("--balance require", fault{Kind: "balance"})

	receipt := f.receipt(0)
	content, err := f.client.ReadFile(receipt)
	harness.Must(t, err)
	f.put(receipt, bytes.ReplaceAll(content, []byte(`"records":50`), []byte(`"records":40`)))
	says(t, f.sink, "verify", 1, "its sources have sent 73 records, and only 64")
}

func TestVerifyBalancesEachTopicByItself(t *testing.T) {
	t.Parallel()
	f := newPatternFlow(t)
	a, b := f.newLog("a"), f.newLog("b")
	for word, log := range map[string]logFile{"a": a, "b": b} {
		f.kafka.CreateTopic(t, f.topic(word), 1, nil)
		log.agent["SLUICE_SOURCE_APP_TOPIC"] = f.topic(word)
	}
	a.append(stamp(hour), 5)
	a.ship()
	f.drain()
	a.append(stamp(hour), 2)
	a.ship()
	b.append(stamp(hour), 3)
	b.ship()
	f.fill("b", 1, 1) // another program's
	want := []balance{{Verdict: "balanced", Read: 7, Stored: 5, Pending: 2}, {Verdict: "surplus", Read: 3, Pending: 4}}
	if got := f.verify("").Sinks[0].Balances; !slices.Equal(got, want) {
		t.Errorf("the balances are %+v, want %+v", got, want)
	}
}

func TestVerifyAcrossAGroup(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	alone := f.sink
	member := func(name string) env {
		prefix := "SLUICE_SINK_" + strings.ToUpper(name)
		return env{prefix + "_TYPE": "hdfs", prefix + "_PATH": f.hdfs.URL + f.root + "/" + name + "/%Y", prefix + "_ROLL_COUNT": "100"}
	}
	f.sink = f.cluster().With(member("a"), member("b"), env{
		"SLUICE_GROUP_BOTH_TYPE": "load_balance", "SLUICE_GROUP_BOTH_SINKS": "a,b", "SLUICE_GROUP_BOTH_TOPICS": f.name, "SLUICE_GROUP_BOTH_GROUP_ID": f.name,
	})
	f.produce(0, 400)
	f.drain()
	f.requireAccounts(f.verify("--deep"), account{Stored: 400})

	// Each member stores the next records while it cannot see the other.
	f.produce(0, 50)
	for _, name := range []string{"a", "b"} {
		harness.MustRun(t, alone.With(env{"SLUICE_SINK_LAKE_PATH": f.hdfs.URL + f.root + "/" + name + "/%Y"}), "run", "--once")
	}
	r := ask[report](t, f.sink, 1, "verify")
	if len(r.Faults) != 1 || r.Faults[0].Kind != "overlap" || r.Faults[0].Range != (offsets{0, 400, 449}) {
		t.Errorf("the faults are %+v, want an overlap of 400 to 449", r.Faults)
	}
}

func TestVerifyCountsEveryFormat(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	f.sink = f.cluster()
	for _, format := range []string{"text", "json", "sequence", "avro", "parquet"} {
		for _, codec := range []string{"none", "gzip", "deflate", "zstd", "snappy", "lz4"} {
			if name := format + codec; name != "avrolz4" {
				prefix := "SLUICE_SINK_" + strings.ToUpper(name)
				f.sink = f.sink.With(env{
					prefix + "_TYPE": "file", prefix + "_PATH": t.TempDir() + "/%Y", prefix + "_FORMAT": format, prefix + "_CODEC": codec,
					prefix + "_TOPICS": f.name, prefix + "_GROUP_ID": f.name + name,
				})
			}
		}
	}
	f.produce(0, 5000) // more than a block
	f.drain()
	r := f.verify("--deep")
	for i, sink := range r.Sinks {
		if sink.Partitions[0].Stored != 5000 || sink.Checked == 0 {
			t.Errorf("sink number %d: %+v", i, sink)
		}
	}
	if len(r.Sinks) != 29 {
		t.Errorf("%d sinks were verified, want 29", len(r.Sinks))
	}
}

// The worker merges its receipts meanwhile, and ages them.
func TestVerifyBesideAWorkerFindsNoFault(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1, env{
		"SLUICE_SINK_LAKE_TYPE": "file", "SLUICE_SINK_LAKE_PATH": t.TempDir() + "/%Y",
		"SLUICE_SINK_LAKE_ROLL_COUNT": "1", "SLUICE_SINK_LAKE_RECEIPT_HORIZON": "0s",
	})
	const records = 300
	f.produce(0, records)
	harness.StartSluice(t, f.sink)
	var last report
	harness.Until(t, "all is stored", func() bool {
		last = f.verify("--deep")
		a := last.Sinks[0].Partitions[0]
		if a.Stored+a.Pending != records {
			t.Fatalf("%+v does not add up to %d", a, records)
		}
		return a.Pending == 0
	})
	if last.Sinks[0].Checked >= records {
		t.Errorf("no receipt has aged: %d files were checked", last.Sinks[0].Checked)
	}
}
