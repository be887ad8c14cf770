package tables

import (
	"strings"
	"testing"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// outlive has the metastore go away while new hours arrive, and the keeper be replaced meanwhile.
func (f *flow) outlive(metastore *harness.Metastore) {
	t := f.t
	worker := harness.StartSluice(t, f.sink)
	f.produce(0, midnight, 30)
	f.awaitDone()

	metastore.Kill()
	hours := 0
	for began := time.Now(); time.Since(began) < outage || hours < 3; time.Sleep(outage / 20) {
		hours++
		f.produce(0, midnight.Add(time.Duration(hours)*time.Hour), 30)
		f.kafka.AwaitNoLag(t, f.name, f.name)
		if hours == 2 {
			worker.Terminate(t)
			worker = harness.StartSluice(t, f.sink)
		}
	}
	harness.Until(t, "the metrics show each hour as missing", func() bool {
		m := worker.Metrics(t)
		return m.Sum("sluice_sink_table_unregistered_directories") == float64(hours) && m.Sum("sluice_sink_table_behind_seconds") > outage.Seconds()/2
	})
	if s := statusOf(t, f.sink); s.Tables[0].Error == "" || s.Tables[0].Unregistered != hours || s.Tables[0].BehindSeconds < outage.Seconds()/2 || len(s.Directories) != hours {
		t.Errorf("after %d new hours, the status is %+v", hours, s)
	}
	if ready := worker.Metrics(t).Sum("sluice_sink_ready"); ready != 1 {
		t.Errorf("the sink's readiness is %v", ready)
	}
	t.Logf("%d hours were delivered while the metastore was away", hours)

	harness.Must(t, metastore.Start())
	f.awaitDone()
	harness.Until(t, "the metrics show that the table has caught up", func() bool {
		m := worker.Metrics(t)
		return m.Sum("sluice_sink_table_behind_seconds") == 0 && m.Sum("sluice_sink_table_partitions_added_total") == float64(hours)
	})
	if counts := f.filesByDirectory(); len(counts) != hours+1 {
		t.Errorf("the directories have these numbers of files: %v", counts)
	}
	says(t, f.sink, "verify --deep", 0)
	says(t, f.sink, "check", 0, "table "+f.table+" fits")
}

func TestAMetastoreThatIsAwayStopsNoDelivery(t *testing.T) {
	_, hdfs := harness.Shared(t)
	metastore := hdfs.StartMetastore(t)
	f := newFlow(t, hdfs, "thrift://"+local.FreeAddr()+","+metastore.URL, 1)
	f.outlive(metastore)
	if partitions := metastore.Partitions(t, f.table); len(partitions) != len(f.filesByDirectory()) {
		t.Errorf("the partitions are %v", partitions)
	}
}

func TestTheSameWithKerberos(t *testing.T) {
	if err := local.FindKDC(); err != nil {
		harness.Skip(t, "%v", err)
	}
	kdc, err := local.StartKDC()
	harness.Must(t, err)
	t.Cleanup(kdc.Close)
	keytabs := map[string]string{}
	for _, name := range []string{"hdfs/localhost", "hive/localhost", "sluice"} {
		keytabs[name], err = kdc.AddPrincipal(name)
		harness.Must(t, err)
	}
	harness.Must(t, kdc.Kinit("hdfs/localhost", keytabs["hdfs/localhost"]))
	properties := map[string]string{
		"hadoop.security.authentication": "kerberos", "dfs.block.access.token.enable": "true", "dfs.data.transfer.protection": "authentication",
		"ignore.secure.ports.for.testing": "true", "hadoop.proxyuser.hive.hosts": "127.0.0.1", "hadoop.proxyuser.hive.users": "sluice",
	}
	for _, server := range []string{"namenode", "datanode"} {
		properties["dfs."+server+".kerberos.principal"], properties["dfs."+server+".keytab.file"] = "hdfs/localhost@"+local.Realm, keytabs["hdfs/localhost"]
	}
	hdfs := harness.StartHDFS(t, local.HDFSOptions{JVM: kdc.JVM(), Properties: properties})
	_, err = hdfs.FsShell("-chmod", "777", "/")
	harness.Must(t, err)
	metastore := harness.StartMetastore(t, local.MetastoreOptions{HDFS: hdfs.HDFS, Keytab: keytabs["hive/localhost"], JVM: kdc.JVM()})
	f := newFlow(t, hdfs, strings.Replace(metastore.URL, "127.0.0.1", "localhost", 1), 1,
		"CONF_DIR="+hdfs.ConfDir, "KEYTAB="+keytabs["sluice"], "KRB5_CONFIG="+kdc.Config, "CATALOG_PRINCIPAL=hive/_HOST")
	says(t, f.sink.With(lake("CATALOG_PRINCIPAL=")), "check", 1, "CATALOG_PRINCIPAL")
	f.outlive(metastore)
}
