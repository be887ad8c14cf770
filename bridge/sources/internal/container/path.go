package container

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Name says whose log a file is.
type Name struct {
	Namespace, Pod, Container string
	// NextRun is the path that the log will have once the container is restarted, if this path tells.
	NextRun string
}

// shortestID is the fewest digits of a container's id that the kubelet accepts in a link's name.
const shortestID = 6

// NameOf reads a path, without the marks of rotation, that has one of the kubelet's two shapes:
//
//	<namespace>_<pod>_<uid>/<container>/<restarts>.log
//	<pod>_<namespace>_<container>-<id>.log
//
// None of those names can hold an underscore. Any other path gives the empty Name.
func NameOf(path string) Name {
	stem, ok := strings.CutSuffix(filepath.Base(path), ".log")
	if !ok {
		return Name{}
	}
	if restarts, err := strconv.ParseUint(stem, 10, 32); err == nil {
		dir := filepath.Dir(path)
		parts, ok := threeParts(filepath.Base(filepath.Dir(dir)))
		if !ok {
			return Name{}
		}
		return Name{parts[0], parts[1], filepath.Base(dir), filepath.Join(dir, strconv.FormatUint(restarts+1, 10)+".log")}
	}
	dash := strings.LastIndexByte(stem, '-')
	parts, ok := threeParts(stem[:max(dash, 0)])
	if id := stem[dash+1:]; !ok || len(id) < shortestID || strings.Trim(id, "0123456789abcdef") != "" {
		return Name{}
	}
	return Name{Pod: parts[0], Namespace: parts[1], Container: parts[2]}
}

func threeParts(name string) ([]string, bool) {
	parts := strings.Split(name, "_")
	return parts, len(parts) == 3 && !slices.Contains(parts, "")
}
