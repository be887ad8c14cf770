package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"sluice/e2e/harness"
)

// directories is the part of a store that text and a Hive table share: a directory for each period, with a done marker.
type directories struct {
	*run
	atMarking map[directory][]string
}

func (d *directories) settings(root string) harness.Env {
	return harness.Env{"PATH": root + "/%s", "ROUND": period.String(), "DONE_MARKER": markerName, "DONE_INTERVAL": "1s"}
}

func (d *directories) watch(ctx context.Context) { d.atMarking = d.lake.another().watchMarkers(ctx) }

// tardy reports whether lines of a directory were late indeed.
func (d *directories) tardy(dir directory) bool {
	return slices.ContainsFunc(d.applications, func(a *application) bool { return slices.Contains(a.tardy, dir.start) })
}

// judge holds each marker against its directory's files.
func (d *directories) judge(o *outcome, files []dataFile) {
	lines := map[directory]int{}
	for _, f := range files {
		lines[f.dir] += f.lines()
		if there, seen := d.atMarking[f.dir]; seen && !slices.Contains(there, f.Path) && !d.tardy(f.dir) {
			o.early = append(o.early, f.Path+" came after the marker")
		}
	}
	for dir, count := range lines {
		file := path.Join(dir.String(), markerName)
		content, err := d.lake.read(file)
		harness.Must(d.t, err)
		var marker struct{ Records, Late int }
		harness.Must(d.t, json.Unmarshal(content, &marker))
		o.markers++
		if marker.Late > 0 && !d.tardy(dir) { // too briefly, perhaps, for the watch to see
			o.early = append(o.early, fmt.Sprintf("%s counts %d late records", file, marker.Late))
		}
		if marker.Records != count {
			o.untrue = append(o.untrue, fmt.Sprintf("%s counts %d records of %d", file, marker.Records, count))
		}
	}
}
