package tablestest

import (
	"context"
	"time"

	"sluice/sinks/storage"
)

// Later moves both the process's clock and the file system's.
func (l *Lake) Later(by time.Duration) {
	now := l.Now
	l.Now, l.FS = func() time.Time { return now().Add(by) }, shiftedClock{l.FS, by}
}

type shiftedClock struct {
	storage.FS
	by time.Duration
}

func (s shiftedClock) ModTime(ctx context.Context, path string) (time.Time, error) {
	t, err := s.FS.(storage.Dated).ModTime(ctx, path)
	return t.Add(s.by), err
}
