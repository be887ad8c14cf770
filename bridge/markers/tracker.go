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

	"sluice/bridge/internal/keeper"
	"sluice/sinks"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

// Directory is a time directory that has no marker, or has files that its marker may not count
// yet.
type Directory struct {
	Path string // below the sink's root
	End  time.Time

	// Staged says that a transaction with records of the directory is committed, and not yet published.
	Staged bool

	files        []publishedFile
	deadFiles    map[string]int64 // its dead letters, by file
	unmarked     bool             // it was seen to have no marker
	held         bool             // it is complete, but for its dead letters
	finishAt     time.Time        // before which Sink.Finish is not to be tried again
	ends         *topicEnds       // set once the sources have passed it
	notWaitedFor []string         // the sources that were retired or silent then
}

// Records returns how many the receipts have put there.
func (d *Directory) Records() int64 { return new(marker).add(d.files) }

// tracker knows the open directories of one sink: those that need a marker, or an update of
// theirs. It is built from receipts and markers alone, so a new keeper can build it again.
type tracker struct {
	sink    Sink
	periods *layout.Periods
	feed    *keeper.Feed // delivers to add
	open    map[string]*Directory

	// withDead is the closed directories that have dead letters. The end of a replay opens them again.
	withDead     map[string]*Directory
	endedReplays int      // when they were last opened
	unplaced     []string // files of dead letters whose receipts do not say which directories lack them
}

func newTracker(sink Sink) (*tracker, error) {
	periods, err := sink.Layout.Periods()
	return &tracker{sink: sink, periods: periods, open: map[string]*Directory{}, withDead: map[string]*Directory{}}, err
}

// add opens the directories of a receipt's files. Call updateDead once the feed has been read.
func (t *tracker) add(id ledger.ID, r receipt.Receipt) {
	name := id.Name()
	for _, f := range r.Files {
		if dir, end, ok := t.periods.Of(f.Path); ok && !f.Dead {
			d := t.directory(dir, end)
			d.files = append(d.files, publishedFile{name, r.End(), f.Records})
		}
	}
	if file, ok := r.DeadFile(); ok && len(r.DeadIn) == 0 {
		t.unplaced = append(t.unplaced, file.Path)
	} else if ok {
		t.addDead(file.Path, r.DeadIn)
	}
}

// readAll takes in the new receipts of every ledger.
func (t *tracker) readAll(ctx context.Context) error {
	if err := t.feed.ReadAll(ctx); err != nil {
		return err
	}
	return t.updateDead(ctx)
}

// directory returns an open directory, which it opens if need be.
func (t *tracker) directory(dir string, end time.Time) *Directory {
	if t.open[dir] == nil {
		t.open[dir] = &Directory{Path: dir, End: end, deadFiles: map[string]int64{}}
		if closed := t.withDead[dir]; closed != nil {
			maps.Copy(t.open[dir].deadFiles, closed.deadFiles)
			delete(t.withDead, dir)
		}
	}
	return t.open[dir]
}

// close forgets a directory until a receipt names it again. Its dead letters are kept, unless its marker lists them.
func (t *tracker) close(d *Directory, marked bool) {
	delete(t.open, d.Path)
	if d.Dead() == 0 {
		return
	}
	t.withDead[d.Path] = &Directory{Path: d.Path, End: d.End}
	if !marked {
		t.withDead[d.Path].deadFiles = d.deadFiles
	}
}

// findStaged notes which directories have records in a transaction that is committed and not yet published.
// That happens to a member of a group that was away: Kafka's offset has passed the transaction meanwhile.
// Call readAll afterwards, for the transactions that were published just before this looked.
func (t *tracker) findStaged(ctx context.Context) (heads map[ledger.ID]sinks.Position, err error) {
	heads, staged, err := t.feed.Heads(ctx)
	if err != nil {
		return nil, err
	}
	lacking, unknown := map[string]bool{}, false
	for _, r := range staged {
		for _, f := range r.Files {
			if dir, _, ok := t.periods.Of(f.Path); ok && !f.Dead {
				lacking[dir] = true
			}
		}
		for dir := range r.DeadIn {
			lacking[dir] = true
		}
		_, hasDead := r.DeadFile()
		unknown = unknown || hasDead && len(r.DeadIn) == 0
	}
	for _, d := range t.open {
		d.Staged = lacking[d.Path] || unknown
	}
	return heads, nil
}

// openDirectories returns the open ones, oldest first.
func (t *tracker) openDirectories() []*Directory {
	return slices.SortedFunc(maps.Values(t.open), func(d, e *Directory) int {
		return cmp.Or(d.End.Compare(e.End), cmp.Compare(d.Path, e.Path))
	})
}

var (
	errGone      = errors.New("the directory has been moved or deleted")
	errExempt    = errors.New("the directory gets no marker")
	errNeverMade = errors.New("no record has been stored in the directory")
	errForeign   = errors.New("it was written by another program, another consumer group or a newer sluice")
)

// read returns a directory's marker, or nil if it has none, and brings its dead letters up to date.
// A directory whose records are all dead letters was never made, and gives errNeverMade.
func (t *tracker) read(ctx context.Context, d *Directory) (*marker, error) {
	if t.sink.exempts(d) {
		return nil, errExempt
	}
	m, err := t.readMarker(ctx, d)
	neverMade := errors.Is(err, errGone) && len(d.files) == 0
	if err != nil && !neverMade {
		return nil, err
	}
	if m != nil {
		maps.Copy(d.deadFiles, m.DeadFiles)
	}
	if err := t.recountDead(ctx, d); err != nil {
		return nil, err
	}
	if neverMade && len(d.files) == 0 { // or else a replay has just made it
		return nil, errNeverMade
	}
	return m, nil
}

func (t *tracker) readMarker(ctx context.Context, d *Directory) (*marker, error) {
	content, err := []byte(nil), fs.ErrNotExist
	if t.sink.Marker != "" {
		content, err = t.sink.Root.ReadSmall(ctx, t.file(d))
	}
	if errors.Is(err, fs.ErrNotExist) {
		there, err := t.sink.Root.Exists(ctx, d.Path)
		if err == nil && !there {
			err = errGone
		}
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("reading the marker of %s: %w", t.sink.Root.URL(d.Path), err)
	}
	var m marker
	if json.Unmarshal(content, &m) != nil || m.Version != version || m.Group != t.sink.GroupID {
		return nil, errForeign
	}
	return &m, nil
}

func (t *tracker) file(d *Directory) string { return path.Join(d.Path, t.sink.Marker) }
