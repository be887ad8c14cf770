package hdfsfs

import (
	"cmp"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
)

const umaskProperty = "fs.permissions.umask-mode"

// umask is the permission bits that new files and directories do not get.
type umask struct {
	bits fs.FileMode
	// limitsACLs is HDFS's old rule, by which the umask applies under a default ACL too.
	limitsACLs bool
}

var umaskClause = regexp.MustCompile(`^([ugoa]*)([+=-])([rwx]*)$`)

// umask reads the configuration's umask, under its present name or its old one.
func (c *conf) umask() (umask, error) {
	text := cmp.Or(c.get(umaskProperty), c.get("dfs.umaskmode"), "022")
	bits, ok := parseUmask(text)
	if !ok {
		return umask{}, fmt.Errorf("%s in %s is %q: want octal digits such as 027, or symbols such as u=rwx,g=rx,o=", umaskProperty, c.dir, text)
	}
	return umask{bits: bits, limitsACLs: c.is("dfs.namenode.posix.acl.inheritance.enabled", "false")}, nil
}

// parseUmask reads octal digits, which name the bits to take away, or symbols,
// which name the bits to leave. As in Hadoop, a class that no symbol names is
// left nothing, and the last clause for a class is the one that counts.
func parseUmask(text string) (bits fs.FileMode, ok bool) {
	if n, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 8, 9); err == nil {
		return fs.FileMode(n), true
	}
	clauses := split(text)
	var left fs.FileMode
	for _, clause := range clauses {
		parts := umaskClause.FindStringSubmatch(clause)
		if parts == nil {
			return 0, false
		}
		who := bitsOf(cmp.Or(parts[1], "a"), map[rune]fs.FileMode{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777})
		left &^= who
		if parts[2] != "-" {
			left |= who & bitsOf(parts[3], map[rune]fs.FileMode{'r': 0o444, 'w': 0o222, 'x': 0o111})
		}
	}
	return fs.ModePerm &^ left, len(clauses) > 0
}

func bitsOf(letters string, meaning map[rune]fs.FileMode) (bits fs.FileMode) {
	for _, letter := range letters {
		bits |= meaning[letter]
	}
	return bits
}
