package readers

import (
	_ "embed"
	"encoding/json"
	"os/exec"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

var (
	//go:embed requirements.txt
	requirements []byte
	//go:embed run_pyiceberg.py
	pyicebergSource string
)

// PyIceberg is Iceberg's Python library, which shares no code with Spark's reader or with sluice.
type PyIceberg struct{ *program }

// Scan is a reading of an Iceberg table, in a local folder or in an HDFS without Kerberos.
type Scan struct {
	// Catalog is a metastore's thrift:// or a REST catalog's http://. Without one, Table is a metadata file, or a folder that has metadata/version-hint.text.
	Catalog string `json:"catalog"`
	// Table is database.name.
	Table string `json:"table"`
	// Filter, if set, chooses rows, such as "country = 'de' AND n >= 10".
	Filter string `json:"filter"`
	// Columns, if any, are the only ones read.
	Columns []string `json:"columns"`
}

// Scanned is the result of a Scan.
type Scanned struct {
	Rows Rows
	// Files counts the data files that the plan did not skip.
	Files int
}

// StartPyIceberg starts one for this test alone.
func StartPyIceberg(t testing.TB) *PyIceberg {
	t.Helper()
	harness.Need(t, "python3")
	py, err := NewPyIceberg()
	harness.Must(t, err)
	t.Cleanup(py.Close)
	return py
}

// NewPyIceberg starts one that lasts until Close. The first run installs it.
func NewPyIceberg() (*PyIceberg, error) {
	python, err := local.Python(requirements)
	if err != nil {
		return nil, err
	}
	p, err := start("pyiceberg", exec.Command(python, "-I", "-c", pyicebergSource))
	return &PyIceberg{p}, err
}

// Read runs a scan. An error fails the test.
func (p *PyIceberg) Read(t testing.TB, scan Scan) Scanned {
	t.Helper()
	scanned, err := p.Try(t, scan)
	if err != nil {
		t.Fatalf("pyiceberg: %+v\n%v", scan, err)
	}
	return scanned
}

// Try runs a scan, and returns its result or pyiceberg's error.
func (p *PyIceberg) Try(t testing.TB, scan Scan) (Scanned, error) {
	t.Helper()
	request, err := json.Marshal(scan)
	harness.Must(t, err)
	a, err := p.ask(t, request)
	return Scanned{Rows: a.Rows, Files: a.Files}, err
}
