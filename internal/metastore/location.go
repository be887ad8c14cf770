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

// sameLocation reports whether two URLs name one directory. A part that one lacks is the default file system's, and so may be any.
func sameLocation(a, b string) bool {
	x, y := parseLocation(a), parseLocation(b)
	agree := func(a, b string) bool { return a == b || a == "" || b == "" }
	return a != "" && b != "" && x.path == y.path && agree(x.scheme, y.scheme) && agree(x.authority, y.authority)
}
