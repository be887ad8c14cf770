package hadoop

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"sluice/e2e/harness"
)

// localAccess describes a file's group, mode and ACL.
func localAccess(t *testing.T, path string) string {
	info, err := os.Stat(path)
	harness.Must(t, err)
	acl := make([]byte, 256)
	size, _ := unix.Getxattr(path, "system.posix_acl_access", acl) // -1 without one
	return fmt.Sprintf("%d %s %x", info.Sys().(*syscall.Stat_t).Gid, info.Mode(), acl[:max(size, 0)])
}

func TestTheFileSinkFollowsADefaultACL(t *testing.T) {
	t.Parallel()
	k, root := harness.SharedKafka(t), t.TempDir()
	topic := k.Topic(t, 1)
	dir := filepath.Join(root, topic)
	harness.Must(t, os.Mkdir(dir, 0o750))
	if os.Getuid() == 0 { // only root may give it to any group
		harness.Must(t, os.Chown(dir, -1, 4711))
	}
	harness.Must(t, os.Chmod(dir, 0o750|os.ModeSetgid))

	// Linux's form of u::rwx,g::rwx,g:own:r-x,m::rwx,o::---, after its version.
	type entry struct {
		Tag, Rights uint16
		ID          uint32
	}
	acl, err := binary.Append([]byte{2, 0, 0, 0}, binary.LittleEndian, []entry{{1, 7, 0}, {4, 7, 0}, {8, 5, uint32(os.Getgid())}, {16, 7, 0}, {32, 0, 0}})
	harness.Must(t, err)
	if err := unix.Setxattr(dir, "system.posix_acl_default", acl, 0); err != nil {
		t.Skipf("the temporary directory takes no ACL: %v", err)
	}

	k.ProduceLines(t, topic, 0, "app", 0, 1)
	harness.MustRun(t, k.Env().With(harness.Env{
		sink + "TYPE": "file", sink + "TOPICS": topic, sink + "GROUP_ID": topic, sink + "PATH": root + "/%{topic}",
	}), "run", "--once")
	stored, err := os.ReadDir(dir)
	if err != nil || len(stored) != 1 {
		t.Fatalf("the directory has %v: %v", stored, err)
	}
	harness.Must(t, os.WriteFile(dir+"/model", nil, 0o666))
	if got, want := localAccess(t, filepath.Join(dir, stored[0].Name())), localAccess(t, dir+"/model"); got != want {
		t.Errorf("sluice made %s, and any other program makes %s", got, want)
	}
}
