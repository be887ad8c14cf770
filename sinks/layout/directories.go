package layout

import (
	"regexp"
	"strings"
)

// FilePattern matches the path, below the root, of any file in a directory that the layout can make.
func (l *Layout) FilePattern() *regexp.Regexp {
	var pattern, level strings.Builder // a level counts once its slash has come; the rest is the files' prefix
	for _, p := range l.parts {
		switch end := strings.LastIndexByte(p.text, '/') + 1; {
		case p.kind == literal && end > 0:
			pattern.WriteString(level.String() + regexp.QuoteMeta(p.text[:end]))
			level.Reset()
			level.WriteString(regexp.QuoteMeta(p.text[end:]))
		case p.kind == literal:
			level.WriteString(regexp.QuoteMeta(p.text))
		case p.kind == timeField:
			level.WriteString("(?:" + timeEscapes[p.text[0]].pattern + ")")
		default:
			level.WriteString(`[^/]+`)
		}
	}
	return regexp.MustCompile("^" + pattern.String() + "[^/]+$")
}
