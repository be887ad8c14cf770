package readers

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

var (
	//go:embed spark.pom.xml
	sparkPom []byte
	//go:embed iceberg.pom.xml
	icebergPom []byte
	//go:embed RunSpark.java
	sparkSource []byte
)

// SparkOptions describe a Spark. The zero value has Hive's support, and no Iceberg.
type SparkOptions struct {
	// Iceberg adds Iceberg's runtime and its extensions of SQL.
	Iceberg bool
	// Flags are for its JVM, such as -Dspark.hadoop.hive.metastore.uris=URL.
	Flags []string
}

// Spark is a local Spark 3.5, in UTC.
type Spark struct{ *program }

// EngineFlags are what Spark and Hive's readers need of their JVM.
func EngineFlags() []string {
	flags := []string{"-Xmx1500m", "-Duser.timezone=UTC", "-Dfile.encoding=UTF-8"}
	for _, opened := range []string{"sun.nio.ch", "java.nio", "java.net", "java.lang", "java.lang.invoke", "java.util", "sun.util.calendar"} {
		flags = append(flags, "--add-opens=java.base/"+opened+"=ALL-UNNAMED")
	}
	return flags
}

// StartSpark starts one for this test alone.
func StartSpark(t testing.TB, options SparkOptions) *Spark {
	t.Helper()
	harness.Need(t, "java", "javac", "mvn")
	spark, err := NewSpark(options)
	harness.Must(t, err)
	t.Cleanup(spark.Close)
	return spark
}

// NewSpark starts one that lasts until Close. It does not wait: the first statement does.
func NewSpark(options SparkOptions) (*Spark, error) {
	jars, err := local.Fetch(sparkPom)
	if err != nil {
		return nil, err
	}
	classpath, err := jars.Compile("RunSpark", sparkSource)
	if err != nil {
		return nil, err
	}
	// Its temporary files go with its folder.
	flags := slices.Concat(EngineFlags(), options.Flags, []string{"-Djava.io.tmpdir=."})
	if options.Iceberg {
		runtime, err := local.Fetch(icebergPom)
		if err != nil {
			return nil, err
		}
		classpath = classpath.With(runtime...)
		flags = append(flags, "-XX:ReservedCodeCacheSize=256m", // which a long session fills, and then runs interpreted
			"-Dspark.hadoop.dfs.client.block.write.locateFollowingBlock.initial.delay.ms=10", // or closing a file may take 400 ms
			"-Dspark.hadoop.dfs.client.block.write.locateFollowingBlock.retries=12",
			"-Dspark.locality.wait=0", // or a task that prefers the DataNode's host name may never start
			"-Dspark.sql.extensions=org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions")
	}
	cmd := classpath.Command(local.ForTests, append(flags, "RunSpark")...)
	cmd.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1")
	p, err := start("spark", cmd)
	return &Spark{p}, err
}

// AddCatalog gives a name to an Iceberg catalog, whose tables are then name.database.table. The URL is a metastore's
// thrift://, a REST catalog's http://, or a local folder, which has the table name.a.b in a/b. Nothing is cached.
func (s *Spark) AddCatalog(t testing.TB, name, url string) {
	t.Helper()
	kind, key := "hadoop", "warehouse"
	if strings.HasPrefix(url, "thrift:") {
		kind, key = "hive", "uri"
	} else if strings.HasPrefix(url, "http") {
		kind, key = "rest", "uri"
	}
	set := func(key, value string) string { return "SET `spark.sql.catalog." + name + key + "`=" + value }
	_, err := s.run(t, false, set(".type", kind), set("."+key, url), set(".cache-enabled", "false"),
		set(".io-impl", "org.apache.iceberg.hadoop.HadoopFileIO"), set("", "org.apache.iceberg.spark.SparkCatalog"))
	harness.Must(t, err)
}

// SQL runs one statement, made as by fmt.Sprintf, and returns its rows. An error fails the test.
func (s *Spark) SQL(t testing.TB, format string, args ...any) Rows {
	t.Helper()
	statement := fmt.Sprintf(format, args...)
	rows, err := s.Try(t, statement)
	if err != nil {
		t.Fatalf("Spark: %.500s\n%.3000v", statement, err)
	}
	return rows
}

// Try runs one statement, and returns its rows or Spark's error.
func (s *Spark) Try(t testing.TB, statement string) (Rows, error) {
	t.Helper()
	return s.run(t, false, statement)
}

// Script runs statements in a session of their own, and returns the rows of the last or the first error.
func (s *Spark) Script(t testing.TB, statements ...string) (Rows, error) {
	t.Helper()
	return s.run(t, true, statements...)
}

func (s *Spark) run(t testing.TB, apart bool, statements ...string) (Rows, error) {
	t.Helper()
	request, err := json.Marshal(struct {
		Apart      bool     `json:"apart"`
		Statements []string `json:"statements"`
	}{apart, statements})
	harness.Must(t, err)
	a, err := s.ask(t, request)
	return a.Rows, err
}
