package markers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"sluice/sinks"
	"sluice/sinks/layout"
	"sluice/sinks/receipt"
	"sluice/sinks/store"
)

// Directory is a time directory with files that its marker may not count.
type Directory struct {
	Path string // below the sink's root
	End  time.Time

	// Staged says that a transaction with records of the directory is committed, and not yet published.
	Staged bool

	arrivals  []arrival
	deadFiles map[string]int64 // its dead letters, by file
	unmarked  bool             // it was seen to have no marker
	held      bool             // it is complete, but for its dead letters
	cut       *cut             // set once the sources have passed it
	without   []string
}

// Records returns how many the receipts have put there.
func (d *Directory) Records() int64 { return new(marker).add(d.arrivals) }

// board is the directories of one sink that need a marker, or a new one. It is made from receipts and markers alone.
type board struct {
	Settings
	store   *store.Store
	group   string
	periods *layout.Periods
	feed    *store.Feed
	open    map[string]*Directory

	// withDead is the closed directories that have dead letters. The end of a replay opens them again.
	withDead map[string]*Directory
	replays  int      // that had ended by the last follow
	unplaced []string // files of dead letters that have yet to be read

	followed bool // the receipts have been read once
	outdated bool // since then, the file system has lost files that the board counts
}

func newBoard(settings Settings, st *store.Store, group string) (*board, error) {
	periods, err := st.Periods()
	return &board{
		Settings: settings, store: st, group: group, periods: periods, feed: st.NewFeed(group),
		open: map[string]*Directory{}, withDead: map[string]*Directory{},
	}, err
}

// follow adds the files that were published since the last call.
func (b *board) follow(ctx context.Context) error {
	err := b.feed.Next(ctx, func(t store.Trail, r receipt.Receipt) {
		trail := t.Name()
		if b.followed && slices.ContainsFunc(r.Notes, func(n sinks.Note) bool { return n.Kind == sinks.Restored }) {
			b.outdated = true
		}
		for _, f := range r.Files {
			if dir, end, ok := b.periods.Of(f.Path); ok && !f.Dead {
				d := b.directory(dir, end)
				d.arrivals = append(d.arrivals, arrival{trail, r.End(), f.Records})
			}
		}
		if file, ok := deadFileOf(r); ok && len(r.DeadIn) == 0 {
			b.unplaced = append(b.unplaced, file)
		} else if ok {
			b.addDead(file, r.DeadIn)
		}
	})
	if err != nil {
		return err
	}
	if b.followed = true; b.outdated {
		return errOutdated
	}
	if ended := b.feed.EndedReplays(); ended != b.replays {
		b.replays = ended
		for _, d := range b.withDead {
			b.directory(d.Path, d.End)
		}
	}
	return b.readUnplaced(ctx)
}

// directory returns an open directory, which it opens if need be.
func (b *board) directory(dir string, end time.Time) *Directory {
	if b.open[dir] == nil {
		b.open[dir] = &Directory{Path: dir, End: end, deadFiles: map[string]int64{}}
		if closed := b.withDead[dir]; closed != nil {
			maps.Copy(b.open[dir].deadFiles, closed.deadFiles)
			delete(b.withDead, dir)
		}
	}
	return b.open[dir]
}

// close takes a directory off the board until something more comes for it. Unless a marker has its dead letters, they are kept.
func (b *board) close(d *Directory, marked bool) {
	delete(b.open, d.Path)
	if d.Dead() == 0 {
		return
	}
	b.withDead[d.Path] = &Directory{Path: d.Path, End: d.End}
	if !marked {
		b.withDead[d.Path].deadFiles = d.deadFiles
	}
}

// findStaged notes which directories have records in a transaction that is committed and not yet published.
// A member of a group can return with one while Kafka's offset has passed it. Follow afterwards, for those that were just published.
func (b *board) findStaged(ctx context.Context) (heads map[store.Trail]sinks.Position, err error) {
	heads, staged, err := b.feed.Heads(ctx)
	if err != nil {
		return nil, err
	}
	lacking, unknown := map[string]bool{}, false
	for _, r := range staged {
		for _, f := range r.Files {
			if dir, _, ok := b.periods.Of(f.Path); ok && !f.Dead {
				lacking[dir] = true
			}
		}
		for dir := range r.DeadIn {
			lacking[dir] = true
		}
		_, hasDead := deadFileOf(r)
		unknown = unknown || hasDead && len(r.DeadIn) == 0
	}
	for _, d := range b.open {
		d.Staged = lacking[d.Path] || unknown
	}
	return heads, nil
}

// directories returns the open ones, oldest first.
func (b *board) directories() []*Directory {
	return slices.SortedFunc(maps.Values(b.open), func(d, e *Directory) int {
		return cmp.Or(d.End.Compare(e.End), cmp.Compare(d.Path, e.Path))
	})
}

var (
	errGone      = errors.New("the directory has been moved or deleted")
	errNeverMade = errors.New("no record has been stored in the directory")
	errOutdated  = errors.New("the file system has gone back to an earlier state, so the receipts are read afresh")
	errForeign   = errors.New("it was written by another program, another consumer group or a newer sluice")
)

// read returns a directory's marker, or nil if it has none, and brings its dead letters up to date.
// A directory whose records are all dead letters was never made, and gives errNeverMade.
func (b *board) read(ctx context.Context, d *Directory) (*marker, error) {
	m, err := b.readMarker(ctx, d)
	neverMade := errors.Is(err, errGone) && len(d.arrivals) == 0
	if err != nil && !neverMade {
		return nil, err
	}
	if m != nil {
		maps.Copy(d.deadFiles, m.DeadFiles)
	}
	if err := b.recountDead(ctx, d); err != nil {
		return nil, err
	}
	if neverMade && len(d.arrivals) == 0 { // or else a replay has just made it
		return nil, errNeverMade
	}
	return m, nil
}

func (b *board) readMarker(ctx context.Context, d *Directory) (*marker, error) {
	content, err := b.store.ReadMarker(ctx, b.file(d))
	if errors.Is(err, fs.ErrNotExist) {
		there, err := b.store.HasDirectory(ctx, d.Path)
		if err == nil && !there {
			err = errGone
		}
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("reading the marker of %s: %w", b.store.URL(d.Path), err)
	}
	var m marker
	if json.Unmarshal(content, &m) != nil || m.Version != version || m.Group != b.group {
		return nil, errForeign
	}
	return &m, nil
}

func (b *board) file(d *Directory) string { return path.Join(d.Path, b.Marker) }

// Unmarked returns the directories for which a consumer group has published records or dead letters, and that have no marker, oldest first.
func Unmarked(ctx context.Context, settings Settings, st *store.Store, group string) ([]*Directory, error) {
	b, err := newBoard(settings, st, group)
	if err == nil {
		err = b.follow(ctx)
	}
	if err == nil {
		_, err = b.findStaged(ctx)
	}
	if err != nil {
		return nil, err
	}
	var unmarked []*Directory
	for _, d := range b.directories() {
		switch m, err := b.read(ctx, d); {
		case errors.Is(err, errGone), errors.Is(err, errForeign):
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
