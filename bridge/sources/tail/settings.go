package tail

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"sluice/bridge/config"
	"sluice/bridge/sources"
	"sluice/bridge/sources/internal/commit"
	"sluice/bridge/sources/internal/cursor"
	"sluice/bridge/sources/internal/lines"
)

// Kind is the source of type tail.
func Kind() sources.Kind {
	return sources.Kind{Type: "tail", New: func() sources.Settings { return &Settings{} }, Transactional: true}
}

// Settings is the variables of a tail source.
type Settings struct {
	Paths        config.List `env:"PATHS" required:"true" desc:"The files to follow, as globs between commas. ** stands for any depth of directories."`
	Exclude      config.List `env:"EXCLUDE" desc:"Globs of files to leave out. One without a slash is matched against the file's name alone."`
	RotatedPaths config.List `env:"ROTATED_PATHS" desc:"Globs of where rotation moves files, if that is not the log's folder or one just below it. Only files that prove to be a followed log's are read."`
	Start        string      `env:"START" default:"beginning" oneof:"beginning,end" desc:"Where to begin in the files that exist when the source runs for the very first time."`
	Format       string      `env:"FORMAT" default:"lines" oneof:"lines,container" desc:"With container, the files are logs that containerd, CRI-O or Docker wrote: events are the containers' own lines, with headers for pod, stream and time."`
	sources.Common
	cursor.Settings
	MultilineTimeout time.Duration `env:"MULTILINE_TIMEOUT" default:"2s" min:"10ms" desc:"How long a file must be quiet before its last event is taken as complete."`
	PartialTimeout   time.Duration `env:"PARTIAL_TIMEOUT" default:"5m" min:"1s" desc:"With FORMAT=container, how long a partial line waits for its next part while its container may still run."`
	RotateWait       time.Duration `env:"ROTATE_WAIT" default:"5s" min:"10ms" desc:"How long a rotated or deleted file must be quiet before its unfinished last line is sent, and a deleted one is closed."`
	PollInterval     time.Duration `env:"POLL_INTERVAL" default:"1s" min:"10ms" desc:"How often all files are looked at. With very many, the pause grows so that looking takes 1% of a core."`
	MaxOpenFiles     int           `env:"MAX_OPEN_FILES" default:"0" min:"0" desc:"The most files held open; idle ones are closed first. 0 means a quarter of the process's limit, up to 4096."`

	FlumePositionFile string `env:"FLUME_POSITION_FILE" desc:"The taildir_position.json of a stopped Flume agent. When the source runs for the very first time, it goes on from there in the files that it names."`
}

func (s *Settings) readsContainers() bool { return s.Format == "container" }

// Validate implements config.Settings.
func (s *Settings) Validate(scope *config.Scope) {
	s.Common.Validate(scope)
	if s.readsContainers() {
		cursor.WarnOfUnusedLimits(scope)
	} else {
		s.Check(scope)
	}
	if s.readsContainers() && s.Charset != (lines.Charset{}) {
		scope.Problem("CHARSET", "cannot be used with "+scope.Key("FORMAT")+"=container, which passes a container's bytes untouched; remove it")
	}
	if !s.readsContainers() && scope.IsSet("PARTIAL_TIMEOUT") {
		scope.Warn("PARTIAL_TIMEOUT", "does nothing without "+scope.Key("FORMAT")+"=container")
	}
	for i, glob := range s.Paths {
		s.Paths[i] = checkGlob(scope, "PATHS", glob)
	}
	for i, glob := range s.RotatedPaths {
		s.RotatedPaths[i] = checkGlob(scope, "ROTATED_PATHS", glob)
	}
	for i, glob := range s.Exclude {
		if absolute := checkGlob(scope, "EXCLUDE", glob); strings.HasPrefix(glob, "**/") {
			s.Exclude[i] = "/" + glob
		} else if strings.Contains(glob, "/") {
			s.Exclude[i] = absolute
		}
	}
}

// checkGlob returns the glob as an absolute one.
func checkGlob(scope *config.Scope, name, glob string) string {
	if !doublestar.ValidatePattern(glob) {
		scope.Problem(name, fmt.Sprintf(`%q is not a glob; use *, **, ? and [a-z], a comma between globs, and \ before a bracket or brace in a name`, glob))
	}
	if strings.HasPrefix(glob, "~") {
		scope.Problem(name, fmt.Sprintf("%q begins with ~, which only a shell understands; write the directory out", glob))
	}
	if filepath.IsAbs(glob) {
		return filepath.Clean(glob)
	}
	dir, err := os.Getwd()
	if err != nil {
		scope.Problem(name, fmt.Sprintf("%q is relative, and the working directory is unknown: %v", glob, err))
	}
	return filepath.Join(escape(dir), glob)
}

// Probe implements sources.Settings.
func (s *Settings) Probe() []config.Finding {
	findings := s.probeFlumeState()
	add := func(level config.Level, glob, message string) {
		findings = append(findings, config.Finding{Level: level, Subject: "files " + glob, Message: message})
	}
	for _, glob := range s.Paths {
		found := newGlobs([]string{glob}, s.Exclude).list()
		count, problems := 0, found.errors
		for _, file := range found.files {
			if file.role != matched {
				continue
			}
			count++
			if c, err := cursor.Open(file.path, file.stat.Key); err == nil {
				c.Close()
			} else if !errors.Is(err, cursor.ErrMoved) {
				problems = append(problems, err)
			}
		}
		switch {
		case len(problems) > 0:
			add(config.Fail, glob, fmt.Sprintf("%d cannot be read, such as: %v; give the agent's user the right to, or list them in EXCLUDE", len(problems), problems[0]))
		case count == 0:
			add(config.Warn, glob, noMatch(glob)+"; the source will wait for one")
		default:
			add(config.OK, glob, fmt.Sprintf("%d match, and can be read", count))
		}
	}
	for _, glob := range s.RotatedPaths {
		switch found := rotatedGlobs([]string{glob}).list(); {
		case len(found.errors) > 0:
			add(config.Fail, glob, fmt.Sprintf("ROTATED_PATHS cannot be searched: %v; give the agent's user the right to", found.errors[0]))
		case len(found.files) == 0:
			add(config.Warn, glob, "no file is in ROTATED_PATHS yet; if the log has been rotated before, mend the glob")
		default:
			add(config.OK, glob, fmt.Sprintf("%d are searched for a log that was rotated", len(found.files)))
		}
	}
	return findings
}

// rotatedGlobs takes the name of a folder to mean the files in it.
func rotatedGlobs(paths []string) globs {
	var all []string
	for _, glob := range paths {
		if all = append(all, glob); !strings.ContainsAny(filepath.Base(glob), metacharacters) {
			all = append(all, join(glob, "*"))
		}
	}
	return newGlobs(all, nil)
}

func noMatch(glob string) string {
	if info, err := os.Stat(glob); err == nil && info.IsDir() {
		return fmt.Sprintf("no file matches %s, which is a directory (%s would match its files)", glob, filepath.Join(glob, "*"))
	}
	return "no file matches " + glob
}

// Open implements sources.Settings.
func (s *Settings) Open(rt sources.Runtime) (sources.Source, error) {
	inherited, err := s.readFlumeState()
	if err != nil {
		return nil, err
	}
	fo := newFollower(s, rt)
	fo.flume = inherited
	return source{fo, commit.New(fo, commit.Options{
		Runtime: rt, Common: &s.Common, Space: fo.reader.Space(), Interval: s.CommitInterval, Wake: fo.watcher.Wake(),
	})}, nil
}

type source struct {
	follower *follower
	sender   sources.Source
}

// Run implements sources.Source.
func (s source) Run(stop, abort context.Context) error {
	fo := s.follower
	defer fo.closeAll()
	if !fo.rt.Once {
		fo.watcher.Start()
		defer fo.watcher.Close()
	}
	if fo.Look(time.Now()); fo.rt.Once && len(fo.files) == 0 {
		return errors.Join(errors.New(noMatch(strings.Join(fo.settings.Paths, ", "))), fo.failure())
	}
	err := s.sender.Run(stop, abort)
	return errors.Join(err, fo.failure())
}
