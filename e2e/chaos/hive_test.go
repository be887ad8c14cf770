package chaos

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/e2e/harness"
)

// hiveTable is the store whose directories are registered as partitions, merged and marked.
type hiveTable struct{ directories }

func (h *hiveTable) settings(root string) harness.Env {
	return h.directories.settings(root).With(harness.Env{"TABLE_KEYS": "period"})
}

// hasLinesSince goes by the marker of that time's directory, which judge holds against the rows.
func (h *hiveTable) hasLinesSince(since time.Time) func() error {
	dir := directory{h.root(sinkName), directoryOf(since.Add(writeInterval).UnixMilli())}
	return func() error {
		if _, err := h.lake.read(path.Join(dir.String(), markerName)); err != nil {
			return err
		}
		return h.metastore.Try(h.t.Context(), func(c *hms.ThriftHiveMetastoreClient) error {
			_, err := c.GetPartition(h.t.Context(), "default", h.tableName(), []string{strconv.FormatInt(dir.start, 10)})
			return err
		})
	}
}

func (h *hiveTable) awaitEnd(time.Time) {
	h.awaitDelivery(h.lastLineTime().Add(-writeInterval))
	harness.Eventually(h.t, h.lake.allMarked)
}

func (h *hiveTable) read() []dataFile {
	return h.readRows("default."+h.tableName(), "input_file_name()", "period")
}

// judge requires each directory to be one file, so lines that are in order within their files are so throughout.
func (h *hiveTable) judge(o *outcome, files []dataFile) {
	h.directories.judge(o, files)
	counts := map[directory]int{}
	for _, f := range files {
		if counts[f.dir]++; counts[f.dir] == 2 && !h.tardy(f.dir) {
			o.undone = append(o.undone, fmt.Sprintf("%s is not merged into one file", f.dir))
		}
		harness.Must(h.t, h.lake.use(func() error {
			info, err := h.lake.client.Stat(f.Path)
			if err == nil && strings.Contains(info.Name(), "--merged-") && h.inStorm(info.ModTime()) {
				o.merges++
			}
			return err
		}))
	}
	o.require(o.merges, "merge")
	o.require(int(o.inKeeper.Load()), "fault at a step of the keeper")
}
