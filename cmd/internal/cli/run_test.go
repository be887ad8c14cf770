package cli

import (
	"runtime/debug"
	"testing"

	"sluice/bridge/config"
	"sluice/internal/sourceagent"
)

func TestTheRuntimesLimitLeavesRoomForTheExecutable(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for _, mib := range []struct{ limit, extraPages, want int64 }{{256, 0, 216}, {96, 0, 80}, {256, 10, 206}, {36, 10, 20}} {
		tuneCollector(Agent{Settings: sourceagent.Settings{MemoryLimit: config.Size(mib.limit << 20)}, ExtraPages: mib.extraPages << 20}, nil)
		if got := debug.SetMemoryLimit(-1); got != mib.want<<20 {
			t.Errorf("%+v: got %d bytes", mib, got)
		}
	}
}
