package commit

import (
	"testing"

	"sluice/bridge/sources"
)

func TestBatchesFollowTheSourcesMemory(t *testing.T) {
	for _, mib := range []struct{ memory, space, batches int64 }{
		{1, 1, 2}, {16, 1, 3}, {128, 1, 3}, {256, 1, 6}, {4096, 1, 12}, {128, 17, 2}, {256, 17, 5},
	} {
		if got := batchCount(sources.Runtime{Memory: mib.memory << 20}, int(mib.space<<20)); got != mib.batches {
			t.Errorf("%+v: got %d", mib, got)
		}
	}
	if got := batchCount(sources.Runtime{Memory: 64 << 20, BesideSinks: true}, 1<<20); got != 6 {
		t.Errorf("beside sinks: got %d", got)
	}
}
