package layout

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Names reads a layout's paths backwards, as Periods does for their time.
type Names struct {
	directory *regexp.Regexp // with a group for each %[topic]
	prefix    *regexp.Regexp
	suffix    string
	depth     int
}

// Names returns the reader of the layout's paths.
func (l *Layout) Names() *Names {
	directory, prefix := l.patterns()
	return &Names{regexp.MustCompile("^" + directory + "$"), regexp.MustCompile("^" + prefix + "$"), l.suffix, len(l.Levels(""))}
}

// Depth is the number of levels from the root down to the directories that hold files.
func (n *Names) Depth() int { return n.depth }

// Directory reports whether the layout can put files in a directory below the root, which is "." itself.
// Topic is the one in the directory's path, if there is one.
func (n *Names) Directory(dir string) (topic string, ok bool) {
	m := n.directory.FindStringSubmatch(strings.TrimPrefix(dir+"/", "./"))
	if len(m) > 1 {
		topic, _ = url.PathUnescape(m[1]) // a name that is not escaped as ours are gives no topic
	}
	return topic, m != nil
}

// IsFileOf reports whether a file, merged or not, has the very name that the layout gives one of a topic with that extension.
func (n *Names) IsFileOf(file, topic, extension string) bool {
	const mayBeCut = 150 // from this length of lead and suffix on; see Layout.File
	lead, tail, ok := SplitName(path.Base(file))
	if !ok || tail != n.suffix+extension {
		return false
	}
	if len(lead)+len(n.suffix) >= mayBeCut {
		return Stem{Lead: lead}.OfTopic(topic)
	}
	return slices.ContainsFunc([]string{topic, string(appendEscaped(nil, topic))}, func(spelling string) bool {
		prefix, found := strings.CutSuffix(lead, spelling)
		return found && n.prefix.MatchString(prefix)
	})
}
