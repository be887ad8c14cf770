package hdfsfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/colinmarc/hdfs/v2"
)

// Hadoop's client sends each new file's mode twice, with and without its umask,
// and the NameNode takes the second where the directory has a default ACL. Our
// client can send only one, so it looks at the directory first.

// The modes that Hadoop's client starts from.
const (
	anyFile fs.FileMode = 0o666
	anyDir  fs.FileMode = 0o777
)

// Hadoop 2 says in a path's permission bits what Hadoop 3 says in its flags as well.
const (
	aclBit       = 1 << 12
	encryptedBit = 1 << 13
)

// parent is what a directory passes on to new files and directories.
type parent struct {
	group      string
	defaultACL []hdfs.AclEntry
	encrypted  bool
}

func describeParent(s *session, dir string) (parent, error) {
	info, err := statDir(s, dir)
	if err != nil {
		return parent{}, err
	}
	return parentOf(s, dir, info)
}

func parentOf(s *session, dir string, info os.FileInfo) (parent, error) {
	status, _ := info.Sys().(*hdfs.FileStatus)
	p := parent{group: status.GetGroup(), encrypted: encrypted(info)}
	if i, ok := info.(*hdfs.FileInfo); ok && !i.HasAcl() && status.GetPermission().GetPerm()&aclBit == 0 {
		return p, nil
	}
	acl, err := s.client.GetAclStatus(dir)
	if exception(err) == "AclException" { // ACLs have been turned off since this one was set
		return p, nil
	}
	if err != nil {
		return parent{}, err
	}
	p.defaultACL = slices.DeleteFunc(acl.Entries, func(e hdfs.AclEntry) bool { return e.Scope != hdfs.AclDefaultScope })
	return p, nil
}

// Inheritance implements storage.Inheritor.
func (f *fileSystem) Inheritance(ctx context.Context, dir string) (text string, err error) {
	err = f.call(ctx, "stat", dir, reads, func(s *session) error {
		p, err := describeParent(s, dir)
		text = fmt.Sprintf("%q %v %t", p.group, p.defaultACL, p.encrypted)
		return err
	})
	return text, err
}

// modeFor returns the mode to create something in p with. set is the user's, or zero.
func (c *cluster) modeFor(p parent, set, widest fs.FileMode) fs.FileMode {
	switch {
	case set != 0:
		return wireMode(set)
	case len(p.defaultACL) > 0 && !c.umask.limitsACLs:
		return widest
	}
	return widest &^ c.umask.bits
}

// enforce gives something new in p the mode that the user set, of which a default ACL may have taken bits.
func (p parent) enforce(s *session, name string, set fs.FileMode) error {
	if set == 0 || len(p.defaultACL) == 0 {
		return nil
	}
	return s.client.Chmod(name, wireMode(set))
}

// wireMode puts the sticky bit where HDFS has it; the client passes modes on as they are.
func wireMode(m fs.FileMode) fs.FileMode {
	if m&fs.ModeSticky != 0 {
		m |= 0o1000
	}
	return m & 0o1777
}

// mkdirAll makes the missing directories as the nearest one that exists asks.
// Each of them passes the same default ACL on to the next.
func (c *cluster) mkdirAll(s *session, dir string) error {
	dir = path.Clean(dir)
	var missing []string
	existing := dir
	info, err := statDir(s, existing)
	for errors.Is(err, fs.ErrNotExist) && existing != path.Dir(existing) {
		missing, existing = append(missing, existing), path.Dir(existing)
		info, err = statDir(s, existing)
	}
	if err != nil || len(missing) == 0 {
		return err
	}
	p, err := parentOf(s, existing, info)
	if err != nil {
		return err
	}
	if err := s.client.MkdirAll(dir, c.modeFor(p, c.DirMode, anyDir)); err != nil {
		return err
	}
	for _, made := range missing {
		// A refusal means that another user made it first, and the mode is then theirs to choose.
		if err := p.enforce(s, made, c.DirMode); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}
