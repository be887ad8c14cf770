package chaos

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"sluice/e2e/harness"
)

// sinkName is that of a sink on its own, and of its name service.
const sinkName = "lake"

// sinks names the sink, or the members of the group. All are in one HDFS, each with a root and links of its own.
func (s scenario) sinks() []string {
	if s.group == "" {
		return []string{sinkName}
	}
	return []string{target{member, 0}.String(), target{member, 1}.String()}
}

func (r *run) root(sink string) string { return path.Join("/", r.name, sink) }

// output returns a worker's settings, given where each sink finds the NameNode, and where the metastore is.
// Its times are short, so that faults meet commits and outlast time-outs.
func (r *run) output(nameNodeOf func(sink int) string, metastoreAddr string) harness.Env {
	env := harness.Env{"SLUICE_KAFKA_POSITIONS_TOPIC": r.name + "-positions", "SLUICE_KAFKA_SESSION_TIMEOUT": "6s"}
	set := func(prefix string, values harness.Env) {
		for name, value := range values {
			env[prefix+name] = value
		}
	}
	consumer := "SLUICE_SINK_LAKE_"
	if r.group != "" {
		consumer = "SLUICE_GROUP_LAKES_"
		set(consumer, harness.Env{"TYPE": r.group, "SINKS": strings.Join(r.sinks(), ","), "MAX_PENALTY": "2s", "COMMIT_WAIT": "4s"})
	}
	set(consumer, harness.Env{"TOPICS": r.name, "GROUP_ID": r.name})
	for i, sink := range r.sinks() {
		set("SLUICE_SINK_"+strings.ToUpper(sink)+"_", harness.Env{
			"TYPE":          "hdfs",
			"CONF_DIR":      r.nameService(sink, nameNodeOf(i)),
			"ROLL_INTERVAL": "1s",
			"TIMEOUT":       "5s",
			"DONE_LATENESS": lateness.String(),
		}.With(r.store.settings("hdfs://"+sink+r.root(sink))))
	}
	if r.table != "" {
		set(consumer, r.tableSettings(metastoreAddr))
	}
	return env
}

// nameService returns a configuration folder that gives a name to an address.
// So all workers have the same path, whichever link it leads over.
func (r *run) nameService(name, addr string) (dir string) {
	dir = r.t.TempDir()
	site := fmt.Sprintf(`<configuration>
<property><name>dfs.nameservices</name><value>%[1]s</value></property>
<property><name>dfs.namenode.rpc-address.%[1]s</name><value>%[2]s</value></property>
</configuration>`, name, addr)
	harness.Must(r.t, os.WriteFile(filepath.Join(dir, "hdfs-site.xml"), []byte(site), 0o644))
	return dir
}

// linkMembers gives each member of a group a link that all workers share. It returns each sink's address.
func (r *run) linkMembers() (addrs []string) {
	if r.group == "" {
		return r.hdfs.Addrs
	}
	for i := range r.population[member] {
		l := &link{}
		addrs = append(addrs, l.toNameNode(r.t, r.hdfs.Addrs[0]))
		r.victims[target{member, i}] = &victim{link: l}
	}
	return addrs
}

// awaitMembers waits until every worker has taken every member of a group back.
func (r *run) awaitMembers() {
	if r.group == "" {
		return
	}
	for _, w := range r.workers {
		harness.Until(r.t, w.Name+" has all members up", func() bool {
			return int(w.Metrics(r.t).Sum("sluice_sink_member_up")) == r.population[member]
		})
	}
}
