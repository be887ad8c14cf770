package localfs

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// What a program asks for when it leaves the choice to a default ACL.
	anyFile fs.FileMode = 0o666
	anyDir  fs.FileMode = 0o777
	// usualUmask is taken from those where there is no default ACL, besides the process's own umask.
	usualUmask fs.FileMode = 0o022

	defaultACLAttribute = "system.posix_acl_default"
)

// modeIn returns the mode to create something in dir with. set is the user's, or zero.
func modeIn(dir string, set, widest fs.FileMode) fs.FileMode {
	switch {
	case set != 0:
		return set
	case defaultACL(dir) != nil:
		return widest
	}
	return widest &^ usualUmask
}

// defaultACL returns a directory's default ACL as Linux stores it. It is nil
// where there is none, or the file system has no such thing.
func defaultACL(dir string) []byte {
	size, err := unix.Getxattr(dir, defaultACLAttribute, nil)
	if err != nil || size <= 0 {
		return nil
	}
	acl := make([]byte, size)
	if size, err = unix.Getxattr(dir, defaultACLAttribute, acl); err != nil {
		return nil
	}
	return acl[:size]
}

// chmod gives back the bits of mode that the umask or a default ACL took, and
// keeps an inherited setgid bit. It does nothing where none is missing, as some
// mounts refuse chmod, and so nothing for a mode of zero.
func chmod(f *os.File, mode fs.FileMode) error {
	info, err := f.Stat()
	if err != nil || info.Mode()&mode == mode {
		return err
	}
	return f.Chmod(mode | info.Mode()&fs.ModeSetgid)
}

// Inheritance implements storage.Inheritor.
func (local) Inheritance(ctx context.Context, dir string) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return "", err
	}
	group := int64(os.Getegid())
	// Linux passes on a directory's group only under the setgid bit. The BSDs always do.
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && (info.Mode()&fs.ModeSetgid != 0 || runtime.GOOS != "linux") {
		group = int64(stat.Gid)
	}
	return fmt.Sprintf("%d %x", group, defaultACL(dir)), nil
}
