package survey

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"sluice/offsets"
)

const listTimeout = 30 * time.Second

// StableLog is a partition's log, and how much of it a reader of committed records can see.
type StableLog struct {
	offsets.Log
	Stable int64 // an open transaction begins here, if that is before End
}

// StableLogs returns the partitions of those topics that exist.
func (c *Client) StableLogs(ctx context.Context, topics ...string) (map[offsets.Key]StableLog, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	logs, err := offsets.Logs(ctx, c.Kafka, topics...)
	if err != nil || len(logs) == 0 {
		return nil, c.Cluster.Explain(err)
	}
	existing := map[string]bool{}
	for key := range logs {
		existing[key.Topic] = true
	}
	stable := map[offsets.Key]StableLog{}
	return stable, c.Cluster.Explain(Retry(ctx, func() error {
		ends, err := c.Admin.ListCommittedOffsets(ctx, slices.Collect(maps.Keys(existing))...)
		for key, log := range logs {
			end, _ := ends.Lookup(key.Topic, key.Number)
			stable[key] = StableLog{log, max(end.Offset, log.Start)}
		}
		return cmp.Or(err, ends.Error())
	}))
}
