package cli

import "testing"

func TestTheRuntimesLimitLeavesRoomForTheExecutable(t *testing.T) {
	for _, mib := range []struct{ limit, extraPages, want int64 }{
		{256, 0, 216}, {96, 0, 80}, {256, 33, 183}, {120, 33, 67}, {64, 33, 32}, {32, 33, 16},
	} {
		if got := runtimeLimit(mib.limit<<20, mib.extraPages<<20); got != mib.want<<20 {
			t.Errorf("%+v: got %d bytes", mib, got)
		}
	}
}
