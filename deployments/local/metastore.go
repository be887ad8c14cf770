package local

import (
	"cmp"
	"embed"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

//go:embed metastore
var metastoreFiles embed.FS

// The versions of Hive whose metastore StartMetastore runs.
const (
	Hive2 = "2.3.10"
	Hive3 = "3.1.3"
	Hive4 = "4.0.1"
)

const keyStorePassword = "only-for-tests"

// MetastoreOptions describe a Hive metastore. The zero value is Hive3 on a free port, for tables in local folders.
type MetastoreOptions struct {
	// Version is Hive2, Hive3 or Hive4.
	Version string
	// Port fixes the port.
	Port int
	// HDFS, if set, is the metastore's default file system, whose settings it gets.
	HDFS *HDFS
	// CertFile and KeyFile, in PEM form, turn TLS on.
	CertFile, KeyFile string
	// Keytab turns Kerberos on. It holds hive/localhost. JVM must be the KDC's.
	Keytab string
	// CLOBs keeps tables' properties in a CLOB column, which Derby cannot compare. The default is a VARCHAR.
	CLOBs bool
	// Properties add to or replace those of hive-site.xml and core-site.xml, such as hadoop.rpc.protection.
	Properties map[string]string
	JVM        JVM
}

// Metastore is a running Hive metastore on Derby. Kill and Start keep its port and its tables.
type Metastore struct {
	cluster
	*Process
	// Addr is its host and port, on loopback.
	Addr string
	// URL is thrift://host:port.
	URL string
}

// StartMetastore starts a metastore and waits until it serves. It has the database "default".
// It grants locks, and runs no housekeeping: a lock that nobody releases stays.
func StartMetastore(options MetastoreOptions) (*Metastore, error) {
	classpath, err := metastoreClasspath(cmp.Or(options.Version, Hive3))
	if err != nil {
		return nil, err
	}
	empty, err := emptyDatabase(classpath)
	if err != nil {
		return nil, err
	}
	m := &Metastore{}
	if err := m.open("metastore", options.Port); err != nil {
		return nil, err
	}
	if err = os.CopyFS(filepath.Join(m.Dir, "db"), os.DirFS(empty)); err == nil {
		err = m.start(options, classpath)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func metastoreClasspath(version string) (Classpath, error) {
	pom, err := metastoreFiles.ReadFile("metastore/" + version + ".pom.xml")
	if err != nil {
		return nil, err
	}
	source, err := metastoreFiles.ReadFile("metastore/RunMetastore.java")
	if err != nil {
		return nil, err
	}
	hadoop, err := HadoopJars()
	if err != nil {
		return nil, err
	}
	hive, err := Fetch(pom)
	if err != nil {
		return nil, err
	}
	return hadoop.With(hive...).Compile("RunMetastore", source)
}

// emptyDatabase returns a Derby database with the metastore's tables. Making it takes longer than a start, so it is cached.
func emptyDatabase(classpath Classpath) (string, error) {
	dir, err := cached("derby", []byte(classpath.String()), func(dir string) error {
		cmd := classpath.Command(ForTests, "-Dderby.system.durability=test", "RunMetastore", "prepare", "jdbc:derby:db")
		cmd.Dir = dir
		_, err := Output(cmd)
		return err
	})
	return filepath.Join(dir, "db"), err
}

func (m *Metastore) start(options MetastoreOptions, classpath Classpath) (err error) {
	if m.Addr, err = firstAddr(options.Port); err != nil {
		return err
	}
	m.URL = "thrift://" + m.Addr
	_, port, _ := net.SplitHostPort(m.Addr)
	conf := filepath.Join(m.Dir, "conf")
	if err := writeHadoopConf(conf, "INFO", m.properties(options)); err != nil {
		return err
	}
	// Hive's defaults win over core-site.xml, and Hadoop does not read hive-site.xml.
	if err := os.Link(filepath.Join(conf, "core-site.xml"), filepath.Join(conf, "hive-site.xml")); err != nil {
		return err
	}
	args := []string{"--add-opens=java.base/java.net=ALL-UNNAMED", "-Djava.net.preferIPv4Stack=true", "-Dfile.encoding=UTF-8",
		"-Djava.io.tmpdir=" + m.Dir, "-Dderby.system.durability=test", "-Dderby.locks.deadlockTimeout=1",
		"-Dclobs=" + strconv.FormatBool(options.CLOBs), "RunMetastore", "serve", port}
	if options.CertFile != "" {
		args = append(args, options.CertFile, options.KeyFile, filepath.Join(m.Dir, "keys.jks"), keyStorePassword)
	}
	m.Process = &Process{
		Name:    "metastore",
		LogFile: filepath.Join(m.Dir, "metastore.log"),
		Command: func() *exec.Cmd {
			cmd := options.JVM.command(options.JVM.Tuning, slices.Concat(Classpath{conf}, classpath), args...)
			cmd.Dir, cmd.Env = m.Dir, append(cmd.Env, "LC_ALL=C.UTF-8") // for local folders whose names are not ASCII
			return cmd
		},
		Ready: Listening(m.Addr),
	}
	m.processes = []*Process{m.Process}
	return m.Start()
}

func (m *Metastore) properties(options MetastoreOptions) map[string]string {
	properties := map[string]string{}
	if options.HDFS != nil {
		properties = options.HDFS.properties(nil)
	}
	maps.Copy(properties, map[string]string{
		"javax.jdo.option.ConnectionURL":     "jdbc:derby:" + filepath.Join(m.Dir, "db"),
		"hive.metastore.warehouse.dir":       "file://" + filepath.Join(m.Dir, "warehouse"),
		"hive.metastore.schema.verification": "false",
		"hive.metastore.server.min.threads":  "4",
		"hive.async.log.enabled":             "false",
		// The defaults of these are classes of Hive's query engine, or look after its transactions.
		"metastore.expression.proxy":    "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy",
		"metastore.task.threads.always": "org.apache.hadoop.hive.metastore.events.EventCleanerTask",
		"metastore.task.threads.remote": "org.apache.hadoop.hive.metastore.events.EventCleanerTask",
		// After an error of the database, the default is ten more tries, two seconds apart.
		"hive.hmshandler.retry.attempts": "2",
		"hive.hmshandler.retry.interval": "100ms",
	})
	if options.CertFile != "" {
		properties["hive.metastore.use.SSL"] = "true"
		properties["hive.metastore.keystore.path"] = filepath.Join(m.Dir, "keys.jks")
		properties["hive.metastore.keystore.password"] = keyStorePassword
	}
	if options.Keytab != "" {
		properties["hadoop.security.authentication"] = "kerberos"
		properties["hive.metastore.sasl.enabled"] = "true"
		properties["hive.metastore.kerberos.principal"] = "hive/localhost@" + Realm
		properties["hive.metastore.kerberos.keytab.file"] = options.Keytab
	}
	maps.Copy(properties, options.Properties)
	return properties
}
