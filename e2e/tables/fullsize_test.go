//go:build fullsize

package tables

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/sinks/sinktest"
)

// The sizes of `make test-tables`.
const (
	filesPerHour = 12 // on each partition, as the default ROLL_INTERVAL makes
	outage       = 2 * time.Minute
	faultsAt     = sinktest.EveryCall
)

// buildTenYearsAhead builds sluice with a time.Now that is. Go reads the clock without the C library, so nothing else can shift it.
func buildTenYearsAhead(t *testing.T) string {
	const reading = "sec, nsec, mono := runtimeNow()\n"
	root, err := local.Output(exec.Command("go", "env", "GOROOT"))
	harness.Must(t, err)
	dir, original := t.TempDir(), filepath.Join(strings.TrimSpace(root), "src/time/time.go")
	source, err := os.ReadFile(original)
	harness.Must(t, err)
	if !strings.Contains(string(source), reading) {
		t.Fatalf("%s no longer reads the clock with %q", original, reading)
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {original: dir + "/time.go"}})
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(dir+"/time.go", []byte(strings.Replace(string(source), reading, reading+"sec += 3650 * 86400\n", 1)), 0o644))
	harness.Must(t, os.WriteFile(dir+"/overlay.json", overlay, 0o644))
	_, err = local.Output(exec.Command("go", "build", "-buildvcs=false", "-overlay", dir+"/overlay.json", "-o", dir, "sluice/cmd/sluice"))
	harness.Must(t, err)
	return dir + "/sluice"
}

func TestAWorkerTenYearsAheadExpiresNothing(t *testing.T) {
	binary := buildTenYearsAhead(t)
	f, metastore := sharedFlow(t, 1, "KEEP=30d")
	recent := time.Now().Add(-48 * time.Hour)
	f.produce(0, recent, 30)
	if result := harness.RunBinary(t, binary, f.sink, "run", "--once"); result.Code != 0 || !strings.Contains(result.Stderr, "this host's clock says "+time.Now().AddDate(0, 0, 3650).UTC().Format("2006-01")) {
		t.Fatalf("exit %d:\n%s", result.Code, result.Stderr)
	}
	if result := harness.RunBinary(t, binary, f.sink, "expire"); result.Code != 0 || !strings.HasPrefix(result.Stdout, "0 files with 0 records") {
		t.Errorf("exit %d:\n%s", result.Code, result.Stdout)
	}
	f.filesByDirectory()
	wantPartitions(t, metastore, f.table, dirOf(recent))
}

func TestFullFilesAreMergedWithinTheMemoryLimitWhileRecordsFlow(t *testing.T) {
	const partitions, batch, batches, limit = 8, 20_000, 40, 256 << 20
	_, hdfs := harness.Shared(t)
	for _, settings := range []string{"FORMAT=parquet EVOLVE=true CODEC=zstd", "FORMAT=avro EVOLVE=true CODEC=snappy", "FORMAT=text CODEC=gzip"} {
		t.Run(settings, func(t *testing.T) {
			f := newFlow(t, hdfs, harness.SharedMetastore(t).URL, partitions, append(strings.Fields(settings), "TIME_FIELD=at", "ROLL_COUNT=5000", "ROLL_INTERVAL=2s")...)
			produce := func(at time.Time, batches int) {
				for i := range batches {
					records := make([]*kgo.Record, batch)
					for n := range records { // each batch has a new field, and little of a body compresses
						var noise [200]byte
						rand.Read(noise[:])
						body := fmt.Appendf(nil, `{"at":%d,"n":%d,"new_%d":true,"text":"%s"}`, at.Unix(), n, i, base64.StdEncoding.EncodeToString(noise[:]))
						records[n] = &kgo.Record{Partition: int32(n % partitions), Value: body}
					}
					f.kafka.Produce(t, f.name, records...)
				}
			}
			produce(midnight, batches)
			worker := harness.StartSluice(t, f.sink)
			harness.Within(t, 3*harness.Patience, func() error {
				if produce(time.Now().Add(time.Hour), 1); len(worker.LogLines("marked done")) == 0 {
					return errors.New("the hour is not marked")
				}
				return nil
			})
			peak := worker.MaxRSS(t)
			t.Logf("%d MiB at most: %s", peak>>20, worker.AwaitLog(t, `"message":"merged"`))
			merged, err := hdfs.Client(t).ReadDir(f.root + "/" + dirOf(midnight))
			harness.Must(t, err)
			var largest int64
			for _, file := range merged {
				largest = max(largest, file.Size())
			}
			if t.Logf("the largest file has %d MiB", largest>>20); peak > limit || largest < 100<<20 || largest > 128<<20 {
				t.Errorf("the peak is %d bytes, and the largest file has %d", peak, largest)
			}
			says(t, f.sink, "verify --deep", 0)
		})
	}
}
