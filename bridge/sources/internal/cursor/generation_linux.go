package cursor

import (
	"hash/crc32"

	"golang.org/x/sys/unix"
)

// Generation tells apart the files that have had one inode number, one after the other.
// It is a hash of the kernel's handle for the file, or 0 where the file system gives none.
func (c *Content) Generation() uint32 {
	handle, _, err := unix.NameToHandleAt(int(c.file.Fd()), "", unix.AT_EMPTY_PATH)
	if err != nil {
		return 0
	}
	return crc32.ChecksumIEEE(handle.Bytes())
}
