package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestOnlyPagesThatTheFileHoldsAreReleased(t *testing.T) {
	const smaps = `00400000-01e00000 r-xp 00000000 fe:00 7    /opt/my bin/sluice
Rss:               20480 kB
Anonymous:             0 kB
01e00000-04000000 r--p 01a00000 fe:00 7    /opt/my bin/sluice
Anonymous:             0 kB
AnonHugePages:         0 kB
04000000-04100000 r--p 03c00000 fe:00 7    /opt/my bin/sluice
Anonymous:            40 kB
04100000-04200000 rw-p 03d00000 fe:00 7    /opt/my bin/sluice
Anonymous:             0 kB
05000000-05100000 r--p 00000000 00:00 0 
Anonymous:             0 kB
06000000-06100000 r-xp 00000000 fe:00 8    /usr/lib/libc.so.6
Anonymous:             0 kB
`
	if got, want := unchangedMappings(smaps, "/opt/my bin/sluice"), []mapping{{0x400000, 0x1e00000}, {0x1e00000, 0x4000000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestReleasingPagesLowersResidentMemory(t *testing.T) {
	residentKiB := func() (kib int) {
		status, err := os.ReadFile("/proc/self/status")
		if err != nil {
			t.Skip("it needs Linux's /proc: ", err)
		}
		_, rest, _ := strings.Cut(string(status), "VmRSS:")
		if _, err := fmt.Sscan(rest, &kib); err != nil {
			t.Fatal(err)
		}
		return kib
	}
	before := residentKiB()
	releaseStartupPages()
	if after := residentKiB(); after >= before {
		t.Errorf("%d KiB were resident, and now %d are", before, after)
	}
}
