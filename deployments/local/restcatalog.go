package local

import (
	_ "embed"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
)

var (
	//go:embed restcatalog/pom.xml
	restCatalogPom []byte
	//go:embed restcatalog/RunRESTCatalog.java
	restCatalogSource []byte
)

// RESTCatalog is Iceberg's own REST catalog, in Java, with its tables' pointers in SQLite.
// It has no TLS and asks for no credentials. Kill and Start keep its port and its tables.
type RESTCatalog struct {
	cluster
	*Process
	// Addr is its host and port, on loopback.
	Addr string
}

// StartRESTCatalog starts a catalog and waits until it serves. It has the namespace "default".
// It writes metadata to local folders, and to hdfs if that is not nil. A table without a location gets a local one.
func StartRESTCatalog(hdfs *HDFS) (*RESTCatalog, error) {
	hadoop, err := HadoopJars()
	if err != nil {
		return nil, err
	}
	iceberg, err := Fetch(restCatalogPom)
	if err != nil {
		return nil, err
	}
	classpath, err := iceberg.With(hadoop...).Compile("RunRESTCatalog", restCatalogSource)
	if err != nil {
		return nil, err
	}
	c := &RESTCatalog{}
	if err := c.open("restcatalog", 0); err != nil {
		return nil, err
	}
	if err := c.start(hdfs, classpath); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *RESTCatalog) start(hdfs *HDFS, classpath Classpath) error {
	var jvm JVM
	properties := map[string]string{}
	if hdfs != nil {
		jvm, properties = hdfs.options.JVM, hdfs.properties(nil)
		// Or every other commit waits 400 ms to close its file.
		properties["dfs.client.block.write.locateFollowingBlock.initial.delay.ms"] = "5"
		properties["dfs.client.block.write.locateFollowingBlock.retries"] = "13"
	}
	conf := filepath.Join(c.Dir, "conf")
	if err := writeHadoopConf(conf, "INFO", properties); err != nil {
		return err
	}
	c.Addr = FreeAddr()
	_, port, _ := net.SplitHostPort(c.Addr)
	c.Process = &Process{
		Name:    "REST catalog",
		LogFile: filepath.Join(c.Dir, "catalog.log"),
		Command: func() *exec.Cmd {
			return jvm.command(jvm.Tuning, slices.Concat(Classpath{conf}, classpath), "-Dfile.encoding=UTF-8", "-Djava.io.tmpdir="+c.Dir,
				"RunRESTCatalog", port, filepath.Join(c.Dir, "catalog.db"), "file://"+filepath.Join(c.Dir, "warehouse"))
		},
		Ready: Listening(c.Addr),
	}
	c.processes = []*Process{c.Process}
	return c.Start()
}
