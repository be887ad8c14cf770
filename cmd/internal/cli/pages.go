package cli

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseStartupPages takes the executable's read-only pages out of the resident memory. The libraries' initialisers
// touch many that most processes never need again, and iceberg-go's tens of megabytes. Those that are needed come
// back from the kernel's page cache. Without Linux's /proc it does nothing, and a failure only leaves pages resident.
func releaseStartupPages() {
	executable, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return
	}
	smaps, _ := os.ReadFile("/proc/self/smaps")
	for _, m := range unchangedMappings(string(smaps), executable) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	}
}

// mapping is a range of addresses.
type mapping struct{ start, end uintptr }

// unchangedMappings finds, in the text of /proc/PID/smaps, the read-only mappings of a file that hold only what the file does.
// One with anonymous pages has been written to, as by a loader that relocates or by a debugger, and would lose that.
func unchangedMappings(smaps, file string) (found []mapping) {
	var current mapping
	var readOnly bool // current is a read-only mapping of the file
	for line := range strings.Lines(smaps) {
		var next mapping
		var permissions string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &next.start, &next.end, &permissions); err == nil {
			current, readOnly = next, strings.HasPrefix(permissions, "r-") && strings.HasSuffix(line, " "+file+"\n")
		} else if readOnly && strings.Join(strings.Fields(line), " ") == "Anonymous: 0 kB" {
			found = append(found, current)
		}
	}
	return found
}
