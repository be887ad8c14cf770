package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"

	"sluice/sinks/receipt"
)

// Filed is a file that a receipt names.
type Filed struct {
	receipt.File
	places []string // where it may be, in the order in which it moves
}

// Files returns the files of one of a ledger's receipts.
func (s *Store) Files(l Ledger, r receipt.Receipt) []Filed {
	files := make([]Filed, len(r.Files))
	for i, f := range r.Files {
		var staged string
		if r.ID == l.Unpublished {
			staged = s.stateOfTrail(l.Trail).file(r.ID, i)
		}
		files[i] = s.filed(staged, f)
	}
	return files
}

// filed takes the file's staged path, which is empty if it is known to be published.
func (s *Store) filed(staged string, f receipt.File) Filed {
	var places []string
	if staged != "" {
		places = append(places, staged)
	}
	if places = append(places, path.Join(s.root, f.Path)); f.Dead {
		places = append(places, path.Join(s.root, deadFile(f.Path).replayed()))
	}
	return Filed{f, places}
}

// FileAt returns a file below the root, of which only the path is known.
func (s *Store) FileAt(relative string) Filed {
	return Filed{receipt.File{Path: relative}, []string{path.Join(s.root, relative)}}
}

// URL returns the full name of a path below the root.
func (s *Store) URL(relative string) string { return s.cfg.Address + path.Join(s.root, relative) }

// Size returns a file's present length.
func (s *Store) Size(ctx context.Context, f Filed) (size int64, err error) {
	err = f.find(func(place string) error {
		e, err := s.fs.Stat(ctx, place)
		size = e.Size
		return err
	})
	return size, err
}

// Read opens a file.
func (s *Store) Read(ctx context.Context, f Filed) (r io.ReadCloser, err error) {
	err = f.find(func(place string) (err error) {
		r, err = s.fs.Open(ctx, place)
		return err
	})
	return r, err
}

func (f Filed) find(try func(place string) error) (err error) {
	for _, place := range f.places {
		if err = try(place); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

// Visible calls each for the files that a job would read in a directory below
// the root, and with descend in the directories below that. Another sink's root is left out.
func (s *Store) Visible(ctx context.Context, dir string, descend bool, each func(path string, size int64)) error {
	return s.walk(ctx, dir, descend, func(path string, size int64) error {
		each(path, size)
		return nil
	})
}

// HasFiles implements sinks.DurableClaim. A file that is not named like ours may have been merged from ours.
func (c *claim) HasFiles(ctx context.Context) (bool, error) {
	err := c.walk(ctx, ".", true, func(path string, _ int64) error {
		if stem, ok := ParseStem(path); !ok || stem.Partition == c.partition.Number && stem.OfTopic(c.partition.Topic) {
			return fs.SkipAll
		}
		return nil
	})
	if errors.Is(err, fs.SkipAll) {
		return true, nil
	}
	return false, err
}

// walk is Visible, and stops at the first error of each.
func (s *Store) walk(ctx context.Context, dir string, descend bool, each func(path string, size int64) error) error {
	entries, err := s.list(ctx, path.Join(s.root, dir))
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.Name == stateFolder && path.Join(s.root, dir) != s.root {
			return nil
		}
	}
	for _, e := range entries {
		switch {
		case strings.HasPrefix(e.Name, "_"), strings.HasPrefix(e.Name, "."):
		case !e.Dir:
			err = each(path.Join(dir, e.Name), e.Size)
		case descend:
			err = s.walk(ctx, path.Join(dir, e.Name), true, each)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Stem is what a data file's name says.
type Stem struct {
	Lead        string // the prefix and the topic
	Partition   int32
	First, Last int64
	ID          string
}

// OfTopic reports whether the name can be that of a topic's file. A long topic's start is cut off.
func (s Stem) OfTopic(topic string) bool {
	const kept = 32
	return strings.HasSuffix(s.Lead, topic[max(0, len(topic)-kept):])
}

var stemPattern = regexp.MustCompile(`^(.*)-(\d{1,9})-(\d{19})-(\d{19})-([0-9a-f]{16})`)

// ParseStem reads the name of a data file, if it is one.
func ParseStem(file string) (Stem, bool) {
	m := stemPattern.FindStringSubmatch(path.Base(file))
	if m == nil {
		return Stem{}, false
	}
	partition, _ := strconv.ParseInt(m[2], 10, 32) // nine digits fit
	first, err1 := strconv.ParseInt(m[3], 10, 64)
	last, err2 := strconv.ParseInt(m[4], 10, 64)
	return Stem{m[1], int32(partition), first, last, m[5]}, err1 == nil && err2 == nil
}
