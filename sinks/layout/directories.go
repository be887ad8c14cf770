package layout

import (
	"regexp"
	"strings"
)

// FilePattern matches the path, below the root, of any file in a directory that the layout can make.
func (l *Layout) FilePattern() *regexp.Regexp {
	directory, _ := l.patterns()
	return regexp.MustCompile("^" + directory + "[^/]+$")
}

// patterns returns regular expressions for the directories, each with its last slash, and for the files' prefix.
func (l *Layout) patterns() (directory, prefix string) {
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
		case p.kind == topic:
			level.WriteString(`([^/]+)`)
		default:
			level.WriteString(`[^/]+`)
		}
	}
	return pattern.String(), level.String()
}

// SplitsByTopic reports whether no two topics share a directory.
func (l *Layout) SplitsByTopic() bool {
	hasTopic := false
	for _, p := range l.parts {
		if hasTopic && p.kind == literal && strings.Contains(p.text, "/") {
			return true
		}
		hasTopic = hasTopic || p.kind == topic
	}
	return false
}

// Level is one level of the directories below the root.
type Level struct {
	Key     string // of a level key=value, whose key has no escape; else empty
	IsTopic bool   // it holds the topic, and otherwise only fixed text
	Text    string // where it IsTopic or is all fixed text: the level itself
}

// Levels describes the directories of a topic, from the top.
func (l *Layout) Levels(topicName string) (levels []Level) {
	var level Level
	text, varies, hasTopic := "", false, false
	for _, p := range l.parts {
		switch p.kind {
		case topic:
			text, hasTopic = string(appendEscaped([]byte(text), topicName)), true
		case literal:
			for i, piece := range strings.Split(p.text, "/") {
				if i > 0 {
					if !varies {
						level.Text, level.IsTopic = text, hasTopic
					}
					levels, level = append(levels, level), Level{}
					text, varies, hasTopic = "", false, false
				}
				text += piece
				if key, _, found := strings.Cut(text, "="); found && !varies && !hasTopic {
					level.Key = key
				}
			}
		default:
			varies = true
		}
	}
	return levels
}
