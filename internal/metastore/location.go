package metastore

import (
	"path"
	"strings"
)

// location is a directory's URL as Hadoop's Path reads it: a % in it is no escape.
type location struct{ scheme, authority, path string }

func parseLocation(text string) (l location) {
	if scheme, rest, found := strings.Cut(text, ":"); found && !strings.Contains(scheme, "/") {
		l.scheme, text = strings.ToLower(scheme), rest
	}
	if rest, found := strings.CutPrefix(text, "//"); found {
		l.authority, text, _ = strings.Cut(rest, "/")
		l.authority = strings.TrimSuffix(strings.ToLower(l.authority), ":8020") // HDFS's default port
	}
	l.path = path.Clean("/" + text)
	return l
}

// SameLocation reports whether two URLs name one directory. A part that one lacks is the default file system's, and so may be any.
func SameLocation(a, b string) bool {
	return a != "" && b != "" && parseLocation(a).path == parseLocation(b).path && SameFileSystem(a, b)
}

// SameFileSystem reports whether two URLs lie on one file system, by the rule of SameLocation.
func SameFileSystem(a, b string) bool {
	x, y := parseLocation(a), parseLocation(b)
	agree := func(a, b string) bool { return a == b || a == "" || b == "" }
	return agree(x.scheme, y.scheme) && agree(x.authority, y.authority)
}
