package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"sluice/cmd/internal/cli"
)

// scanDemoTable reads the table's data files with iceberg-go's own scanner, and counts their rows.
func scanDemoTable(t *testing.T, warehouse string) int64 {
	t.Helper()
	metadata := filepath.Join(warehouse, "default", "access", "metadata")
	version, err := os.ReadFile(metadata + "/version-hint.text")
	if err != nil {
		t.Fatal(err)
	}
	file := metadata + "/v" + string(version) + ".metadata.json"
	stored, err := table.NewFromLocation(t.Context(), table.Identifier{"default", "access"}, file, icebergio.LoadFSFunc(nil, file), nil)
	if err != nil {
		t.Fatal(err)
	}
	rows, err := stored.Scan().ToArrowTable(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Release()
	return rows.NumRows()
}

func TestDemoEndsInAnIcebergTable(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "it's here")
	const line = `192.0.2.1 - - [05/Mar/2026:07:08:09 +0100] "GET / HTTP/1.1" 200 5120` + "\n"
	for _, demo := range []struct { // each adds to the table of the one before
		input string
		code  int
		text  string
		rows  int64
	}{
		{"--lines=3000", cli.ExitDone, "3,000 lines read, 3,000 rows added: the counts match", 3000},
		{write(t, "access.log", line+line), cli.ExitDone, "has 3,002 rows", 3002},
		{write(t, "mixed.log", line+"no request\n"), cli.ExitFailed, "2 lines read, 1 rows added: the counts differ", 3003},
	} {
		code, stdout, stderr := sluice(t, "", "demo", "--iceberg", "--dir", dir, demo.input)
		if code != demo.code || !strings.Contains(stdout+stderr, demo.text) || !strings.Contains(stdout, `it'\''s here/default/access'`) {
			t.Fatalf("%s: exit %d, want %d and %q\n%s%s", demo.input, code, demo.code, demo.text, stdout, stderr)
		}
		if got := scanDemoTable(t, dir); got != demo.rows {
			t.Fatalf("after %s the table has %d rows, want %d", demo.input, got, demo.rows)
		}
	}
}
