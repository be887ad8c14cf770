//go:build fullsize

package tables

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/bridge/tables/tablestest"
	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// The sizes of `make test-tables`.
const (
	filesPerHour = 12 // on each partition, as the default ROLL_INTERVAL makes
	outage       = 2 * time.Minute
	faultsAt     = tablestest.EveryCall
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
