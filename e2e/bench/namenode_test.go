//go:build bench

package bench

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"sluice/e2e/harness"
)

// nameNodeCalls returns how many calls the NameNode has answered, its DataNode's heartbeats among them.
func (r *rig) nameNodeCalls(b *testing.B) int64 {
	conf, err := hadoopconf.Load(r.hdfs.ConfDir)
	harness.Must(b, err)
	response, err := http.Get("http://" + conf["dfs.namenode.http-address"] + "/jmx?qry=Hadoop:service=NameNode,name=RpcActivityForPort*")
	harness.Must(b, err)
	defer response.Body.Close()
	var page struct {
		Beans []struct {
			Calls int64 `json:"RpcProcessingTimeNumOps"`
		}
	}
	harness.Must(b, json.NewDecoder(response.Body).Decode(&page))
	return page.Beans[0].Calls
}
