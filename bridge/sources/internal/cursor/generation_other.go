//go:build !linux

package cursor

// Generation is 0, for unknown: only Linux tells the uses of an inode number apart.
func (*Content) Generation() uint32 { return 0 }
