package store

import (
	"context"
	"io"
	"path"

	"sluice/sinks/layout"
)

// maxMarker bounds what is read of a marker, since another program may have put a file of that name there.
const maxMarker = 16 << 20

// Periods returns the reader of the store's time directories.
func (s *Store) Periods() (*layout.Periods, error) { return s.cfg.Layout.Periods() }

// HasDirectory reports whether a directory below the root is still there.
func (s *Store) HasDirectory(ctx context.Context, dir string) (bool, error) {
	_, err := s.fs.Stat(ctx, path.Join(s.root, dir))
	return err == nil, ignoreMissing(err)
}

// ReadMarker returns the content of a small file below the root.
func (s *Store) ReadMarker(ctx context.Context, file string) ([]byte, error) {
	r, err := s.fs.Open(ctx, path.Join(s.root, file))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, maxMarker))
}

// SourcesFile is the path, below the root, of the file in which a consumer group's markers keep the sources that they wait for.
func (s *Store) SourcesFile(group string) string {
	return path.Join(stateFolder, GroupFolder(group), "_sources")
}

func (s *Store) markerDrafts(group string) string { return path.Join(s.groupFolder(group), "_markers") }

// WriteMarker puts a small file below the root, in place of any that is there. Readers see the one or the other, whole.
func (s *Store) WriteMarker(ctx context.Context, group, file string, content []byte) error {
	if err := s.fs.MkdirAll(ctx, s.markerDrafts(group)); err != nil {
		return err
	}
	draft := path.Join(s.markerDrafts(group), "_"+newID())
	err := s.putFor(ctx, path.Dir(path.Join(s.root, file)), draft, s.markerDrafts(group), func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
	if err == nil {
		err = s.fs.Rename(ctx, draft, path.Join(s.root, file))
	}
	if err != nil {
		_ = s.fs.Remove(ctx, draft) // or else the next writer's sweep does it
	}
	return err
}

// SweepMarkers deletes the drafts that an earlier writer of markers left.
func (s *Store) SweepMarkers(ctx context.Context, group string) error {
	return s.fs.RemoveAll(ctx, s.markerDrafts(group))
}
