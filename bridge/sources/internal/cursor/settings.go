package cursor

import (
	"time"

	"sluice/bridge/config"
	"sluice/bridge/sources/internal/lines"
)

// Settings is the variables that the sources of files share.
type Settings struct {
	Charset           lines.Charset  `env:"CHARSET" desc:"The files' encoding, such as gbk or utf-16le; events become UTF-8. Unset, bytes pass untouched. A byte order mark overrides it."`
	MultilineStart    config.Pattern `env:"MULTILINE_START" desc:"Matches the first line of an event. Other lines join the event before them."`
	MultilinePresets  lines.Presets  `env:"MULTILINE_PRESETS" desc:"Any of java, python and go, between commas. The lines of such a stack trace join the event before them, and any other line is an event of its own."`
	MultilineMaxLines int            `env:"MULTILINE_MAX_LINES" default:"1000" min:"1" desc:"The most lines in one event; the next line begins another."`
	FileHeader        string         `env:"FILE_HEADER" desc:"A header to hold the file's absolute path."`
	BasenameHeader    string         `env:"BASENAME_HEADER" desc:"A header to hold the file's name without its directory."`
	OffsetHeader      string         `env:"OFFSET_HEADER" desc:"A header to hold the byte offset at which the event begins."`
	Spread            bool           `env:"SPREAD" default:"false" desc:"Spread each file over all partitions, which gives up the order of its lines."`
	CommitInterval    time.Duration  `env:"COMMIT_INTERVAL" default:"100ms" min:"1ms" desc:"The least time between Kafka transactions while the source keeps up."`
}

// Multiline reports whether an event can have several lines.
func (s *Settings) Multiline() bool { return s.MultilineStart.Regexp != nil || s.MultilinePresets != 0 }

// Check is the part of a source's Validate for these variables, where its files hold plain lines.
func (s *Settings) Check(scope *config.Scope) {
	if s.MultilineStart.Regexp != nil && s.MultilinePresets != 0 {
		scope.Warn("MULTILINE_PRESETS", "does nothing with "+scope.Key("MULTILINE_START")+", which joins every line that it does not match")
	}
	WarnOfUnusedLimits(scope)
}

// WarnOfUnusedLimits warns of limits on multi-line events where no rule makes any.
func WarnOfUnusedLimits(scope *config.Scope) {
	for _, name := range []string{"MULTILINE_MAX_LINES", "MULTILINE_TIMEOUT"} {
		if scope.IsSet(name) && !scope.IsSet("MULTILINE_START") && !scope.IsSet("MULTILINE_PRESETS") {
			scope.Warn(name, "does nothing without "+scope.Key("MULTILINE_START")+" or "+scope.Key("MULTILINE_PRESETS"))
		}
	}
}
