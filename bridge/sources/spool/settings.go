// Package spool sends whole files from a directory exactly once, and then marks them as done.
package spool

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"sluice/bridge/config"
	"sluice/bridge/sources"
	"sluice/bridge/sources/internal/commit"
	"sluice/bridge/sources/internal/cursor"
)

// failedSuffix marks a file that was set aside.
const failedSuffix = ".FAILED"

// What becomes of a file once Kafka has it.
const (
	remove = "delete"
	keep   = "keep"
)

// Kind is the source of type spool.
func Kind() sources.Kind {
	return sources.Kind{Type: "spool", New: func() sources.Settings { return &Settings{} }, Transactional: true}
}

// Settings is the variables of a spool source.
type Settings struct {
	Dir            string         `env:"DIR" required:"true" desc:"The directory in which files are dropped. Names that begin with a dot are left alone."`
	Recursive      bool           `env:"RECURSIVE" default:"false" desc:"Take files from sub-directories too."`
	IncludePattern config.Pattern `env:"INCLUDE_PATTERN" desc:"Take only files whose whole name matches."`
	IgnorePattern  config.Pattern `env:"IGNORE_PATTERN" desc:"Leave files whose whole name matches, even if they are included."`
	Order          string         `env:"ORDER" default:"oldest" oneof:"oldest,youngest,name" desc:"Which of the files that are ready comes first."`
	OnComplete     string         `env:"ON_COMPLETE" default:"rename" oneof:"rename,delete,keep" desc:"What becomes of a file once Kafka has committed all of it."`
	Suffix         string         `env:"COMPLETED_SUFFIX" default:".COMPLETED" desc:"Added to a file's name by ON_COMPLETE=rename. Names that end in it are left alone."`
	SettleTime     time.Duration  `env:"SETTLE_TIME" default:"5s" min:"0s" desc:"How long a file must have stood still before it is read. Make it longer than any pause of the writer, or 0s where files are moved in whole."`
	PollInterval   time.Duration  `env:"POLL_INTERVAL" default:"1s" min:"10ms" desc:"How often the directory is listed. With very many files, the pause grows so that listing takes 1% of a core."`
	sources.Common
	cursor.Settings
}

// Validate implements config.Settings.
func (s *Settings) Validate(scope *config.Scope) {
	s.Common.Validate(scope)
	s.Check(scope)
	dir, err := filepath.Abs(s.Dir)
	if err != nil {
		scope.Problem("DIR", err.Error())
	}
	if strings.HasPrefix(s.Dir, "~") {
		scope.Problem("DIR", "begins with ~, which only a shell understands; write the directory out")
	}
	s.Dir = dir
	if strings.Contains(s.Suffix, "/") {
		scope.Problem("COMPLETED_SUFFIX", "holds a slash, but is a part of a file's name")
	}
	for name, p := range map[string]*config.Pattern{"INCLUDE_PATTERN": &s.IncludePattern, "IGNORE_PATTERN": &s.IgnorePattern} {
		if p.Regexp == nil {
			continue
		}
		if p.Regexp, err = regexp.Compile("^(?:" + p.Regexp.String() + ")$"); err != nil {
			scope.Problem(name, err.Error())
		}
	}
}

// takes reports whether a file of this name is to be sent.
func (s *Settings) takes(name string) bool {
	include, ignore := s.IncludePattern.Regexp, s.IgnorePattern.Regexp
	return !strings.HasSuffix(name, s.Suffix) && !strings.HasSuffix(name, failedSuffix) &&
		(include == nil || include.MatchString(name)) && (ignore == nil || !ignore.MatchString(name))
}

// Probe implements sources.Settings.
func (s *Settings) Probe() []config.Finding {
	const writable = 2 // W_OK
	finding := config.Finding{Level: config.Fail, Subject: "directory " + s.Dir}
	if l := s.list(); l.err != nil {
		finding.Message = l.err.Error()
	} else if err := syscall.Access(s.Dir, writable); err != nil && s.OnComplete != keep {
		finding.Message = fmt.Sprintf("finished files cannot be renamed or deleted: %v; let the agent's user write there, or set ON_COMPLETE=keep", err)
	} else {
		finding.Level, finding.Message = config.OK, fmt.Sprintf("holds %d files to take", len(l.files))
	}
	return []config.Finding{finding}
}

// Open implements sources.Settings.
func (s *Settings) Open(rt sources.Runtime) (sources.Source, error) {
	sp := newSpooler(s, rt)
	return source{sp, commit.New(sp, commit.Options{
		Runtime: rt, Common: &s.Common, Space: sp.reader.Space(), Interval: s.CommitInterval,
	})}, nil
}

type source struct {
	spooler *spooler
	sender  sources.Source
}

// Run implements sources.Source.
func (s source) Run(stop, abort context.Context) error {
	sp := s.spooler
	defer sp.closeCurrent()
	if sp.Look(time.Now()); sp.rt.Once && sp.listError != nil && len(sp.files) == 0 {
		return sp.listError
	}
	err := s.sender.Run(stop, abort)
	return errors.Join(err, sp.failure())
}
