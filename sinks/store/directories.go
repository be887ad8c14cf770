package store

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/sinks"
)

// FilePattern matches the path, below the root, of any file in one of the store's data directories.
func (s *Store) FilePattern() *regexp.Regexp { return s.cfg.Layout.FilePattern() }

// StateFolder returns the URL of the folder that holds a consumer group's heads and receipts.
func (s *Store) StateFolder(group string) string { return s.cfg.Address + s.groupFolder(group) }

// prepare makes a directory that files will be published in, and fails if they could not be.
func (s *Store) prepare(ctx context.Context, dir string) error {
	err := s.fs.MkdirAll(ctx, dir)
	if err == nil {
		err = ignoreMissing(s.fs.Writable(ctx, dir)) // publishing makes a missing one again
	}
	if err != nil {
		return &sinks.DirectoryError{URL: s.cfg.Address + dir, Err: err}
	}
	return nil
}

// DirectoryAt returns the URL of the directory that a record of some time, without headers, goes to.
func (s *Store) DirectoryAt(topic string, at time.Time) (string, error) {
	key, err := s.cfg.Layout.NewPlacer().Place(&kgo.Record{Topic: topic, Timestamp: at})
	return s.URL(path.Dir(string(key))), err
}

// ProbeDirectory fails if files could not be published in a directory below the root, or
// if it is missing and could not be made. It changes nothing, and passes any other URL.
func (s *Store) ProbeDirectory(ctx context.Context, url string) error {
	below, ours := strings.CutPrefix(url, strings.TrimSuffix(s.Destination(), "/")+"/")
	if !ours {
		return nil
	}
	for dir := path.Join(s.root, below); len(dir) > len(s.root); dir = path.Dir(dir) {
		if err := s.fs.Writable(ctx, dir); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
