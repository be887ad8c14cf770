package metastore_test

import (
	"strings"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/internal/hivetable"
	"sluice/internal/metastore"
)

func TestTheMetastoreActsAsTheSinksUserInHDFS(t *testing.T) {
	hdfs := harness.StartHDFS(t, local.HDFSOptions{})
	m, client := hdfs.StartMetastore(t), hdfs.Client(t)
	harness.Must(t, client.MkdirAll("/ann/logs/dt=100%25 é", 0o700))
	for _, dir := range []string{"/ann", "/ann/logs", "/ann/logs/dt=100%25 é"} {
		harness.Must(t, client.Chown(dir, "ann", "supergroup"))
	}
	at := func(location string) *hivetable.Table {
		return table(t, "logs", first, hivetable.Files{Format: hivetable.Parquet, Location: location, Levels: []string{"dt"}})
	}
	_, err := open(t, metastore.Options{Addresses: []string{m.URL}, User: "bob"}).Ensure(t.Context(), at("hdfs:///ann/logs"))
	requireError(t, err, "Permission denied: user=bob", "give bob the right")

	catalog, dirs := open(t, metastore.Options{Addresses: []string{m.URL}, User: "ann"}), []string{"dt=100%25 é"}
	for i, location := range []string{"hdfs:///ann/logs", hdfs.URL + "/ann/logs/"} {
		state, err := catalog.Ensure(t.Context(), at(location))
		harness.Must(t, err)
		added, err := catalog.AddPartitions(t.Context(), at(location), dirs)
		if err != nil || state.Exists != (i == 1) || added != 1-i {
			t.Errorf("%s: %+v, added %d, %v", location, state, added, err)
		}
	}
	if got, owner := m.Partitions(t, "logs")["dt=100% é"], m.Table(t, "logs").Owner; got != hdfs.URL+"/ann/logs/"+dirs[0] || owner != "ann" {
		t.Errorf("the partition is at %q, and the table's owner is %s", got, owner)
	}
	_, err = catalog.Inspect(t.Context(), at("hdfs://other/ann/logs"))
	requireError(t, requireType[*metastore.MisfitError](t, err), hdfs.URL, "hdfs://other")

	if dropped, err := catalog.DropPartitions(t.Context(), at("hdfs:///ann/logs"), dirs); dropped != 1 || err != nil {
		t.Errorf("dropped %d, %v", dropped, err)
	}
	_, err = client.Stat("/ann/logs/" + dirs[0])
	harness.Must(t, err)
	requireError(t, inspect(t, open(t, metastore.Options{Addresses: hdfs.Addrs})), "check that it is a metastore")
}

func TestKerberosInTheMetastoreAndInHDFS(t *testing.T) {
	kdc, login := startKDC(t)
	keytab, principal := addPrincipal(t, kdc, "hdfs/localhost"), "hdfs/localhost@"+local.Realm
	harness.Must(t, kdc.Kinit("hdfs/localhost", keytab))
	hdfs := harness.StartHDFS(t, local.HDFSOptions{JVM: kdc.JVM(), Properties: map[string]string{
		"hadoop.security.authentication":  "kerberos",
		"dfs.block.access.token.enable":   "true",
		"dfs.data.transfer.protection":    "authentication",
		"ignore.secure.ports.for.testing": "true",
		"dfs.namenode.kerberos.principal": principal,
		"dfs.datanode.kerberos.principal": principal,
		"dfs.namenode.keytab.file":        keytab,
		"dfs.datanode.keytab.file":        keytab,
		"hadoop.proxyuser.hive.hosts":     "127.0.0.1",
		"hadoop.proxyuser.hive.users":     "sluice",
	}})
	for _, command := range []string{"-mkdir /logs", "-chown sluice /logs"} {
		_, err := hdfs.FsShell(strings.Fields(command)...)
		harness.Must(t, err)
	}
	m := harness.StartMetastore(t, local.MetastoreOptions{HDFS: hdfs.HDFS, Keytab: addPrincipal(t, kdc, "hive/localhost"), JVM: kdc.JVM()})
	options := metastore.Options{Addresses: byName(m.Addr), Principal: "hive/_HOST", Login: login}
	tryAll(t, open(t, options), hdfs.URL+"/logs")

	options.Login.Keytab = addPrincipal(t, kdc, "stranger")
	_, err := open(t, options).Ensure(t.Context(), table(t, "other", first, hivetable.Files{Format: hivetable.Parquet, Location: hdfs.URL + "/logs"}))
	requireError(t, err, "act for stranger", "hadoop.proxyuser")
}
