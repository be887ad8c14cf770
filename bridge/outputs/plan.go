package outputs

import (
	"fmt"

	"sluice/bridge/config"
	"sluice/sinks/layout"
)

// Plan is how many files a sink's settings make.
type Plan struct {
	perPartition   int // a day, by time alone
	splitsOnHeader bool
	size           config.Size
	count          int

	mergedPerTopic int // a day, by time alone; 0 without MERGE
	mergedSize     config.Size
	byPartition    bool // each partition has files of its own after a merge too

	ofIceberg bool // the table's partitions split the files, and not the path
}

func (f *fileSink) plan(l *layout.Layout) Plan {
	p := Plan{size: f.RollSize, count: f.RollCount}
	if p.perPartition, p.splitsOnHeader = l.FilesPerDay(f.RollInterval); f.Merge {
		p.mergedPerTopic, _ = l.FilesPerDay(0)
		p.mergedSize, p.byPartition = f.mergedSize(), l.SplitsByPartition()
	}
	return p
}

// Describe says it for a number of partitions that all get records all day.
func (p Plan) Describe(partitions int) string {
	text := fmt.Sprintf("about %d files a day on %d busy partitions", p.perPartition*partitions, partitions)
	if p.splitsOnHeader {
		text += ", for each value of the path's headers and fields"
	}
	if p.ofIceberg {
		text += ", for each partition of the table that gets rows all day"
	}
	if p.size > 0 {
		text += fmt.Sprintf(", and at most one more per %s stored", p.size)
	}
	if p.count > 0 {
		text += fmt.Sprintf(", and at most one more per %d records", p.count)
	}
	if p.mergedPerTopic == 0 || p.ofIceberg {
		return text
	}
	each := "topic"
	if p.byPartition {
		each = "partition"
	}
	return text + fmt.Sprintf("; merging leaves about %d files a day for each %s, and at most one more per %s stored", p.mergedPerTopic, each, p.mergedSize/4)
}
