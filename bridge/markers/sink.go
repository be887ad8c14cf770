package markers

import (
	"context"
	"errors"
	"time"

	"sluice/bridge/internal/keeper"
	"sluice/bridge/roster"
	"sluice/offsets"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/rootdir"
)

// Sink is what markers need to know of one sink.
type Sink struct {
	Settings
	Name         string
	Root         *rootdir.Dir
	Layout       *layout.Layout
	GroupID      string
	Topics       []string
	Pattern      *offsets.TopicPattern // in place of Topics
	Destinations []string              // of every sink that commits for the consumer group

	// DeadIn counts the letters of a dead-letter file by time directory, for a receipt that does not.
	DeadIn func(ctx context.Context, group, file string) (map[string]int64, error)

	// Finish, if set, does what must come before a complete directory's marker, and reports whether that is done.
	// If not, it is called again after the wait that it asks for. It is called where Marker is empty too: then no file is written.
	Finish func(ctx context.Context, dir string) (done bool, wait time.Duration)

	// Exempt, if set, names the directories that get no marker: those that have expired or,
	// where Marker is empty, those that are finished.
	Exempt func(dir string, end time.Time) bool
}

func (s Sink) exempts(d *Directory) bool { return s.Exempt != nil && s.Exempt(d.Path, d.End) }

// OwnMarker returns the path of a time directory's marker, if it has one that the sink's consumer group wrote, and else "".
func (s Sink) OwnMarker(ctx context.Context, dir string) (string, error) {
	t, d := &tracker{sink: s}, &Directory{Path: dir}
	m, err := t.readMarker(ctx, d)
	if m != nil {
		return t.file(d), nil
	} else if errors.Is(err, errGone) || errors.Is(err, errForeign) {
		return "", nil
	}
	return "", err
}

// Awaited returns the list of the sources that the sink's markers wait for.
func (s Sink) Awaited() roster.Awaited {
	return roster.Awaited{Root: s.Root, Group: s.GroupID, Topics: s.Topics, Pattern: s.Pattern}
}

// Unmarked returns the directories that have records or dead letters and no marker, oldest first. It changes nothing.
func (s Sink) Unmarked(ctx context.Context) ([]*Directory, error) {
	t, err := newTracker(s)
	if err != nil {
		return nil, err
	}
	t.feed = keeper.NewFeed(ledger.NewFeed(s.Root, s.GroupID), t.add)
	if err = t.readAll(ctx); err == nil {
		_, err = t.findStaged(ctx)
	}
	if err != nil {
		return nil, err
	}
	var unmarked []*Directory
	for _, d := range t.openDirectories() {
		switch m, err := t.read(ctx, d); {
		case errors.Is(err, errGone), errors.Is(err, errExempt), errors.Is(err, errForeign):
		case errors.Is(err, errNeverMade):
			if d.Dead() > 0 {
				unmarked = append(unmarked, d)
			}
		case err != nil:
			return nil, err
		case m == nil:
			unmarked = append(unmarked, d)
		}
	}
	return unmarked, nil
}
