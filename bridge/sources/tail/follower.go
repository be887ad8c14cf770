package tail

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/bridge/sources"
	"sluice/bridge/sources/internal/commit"
	"sluice/bridge/sources/internal/cursor"
	"sluice/bridge/sources/internal/notify"
	"sluice/offsets/positions"
)

const (
	// Files that grew within livelyFor are polled every livelyPoll, for where no notice comes.
	livelyFor  = 30 * time.Second
	livelyPoll = 250 * time.Millisecond
)

// follower is the commit.Reader of a tail source.
type follower struct {
	settings     *Settings
	rt           sources.Runtime
	globs        globs
	rotatedPaths globs
	reader       *cursor.Reader
	watcher      *notify.Watcher
	meters       meters
	now          time.Time
	elapsed      func(time.Time) time.Duration // on the real clock, which paces the scans

	// What is on this machine.
	files    map[cursor.Key]*file
	byPath   map[string]*file
	byTarget map[string]*file // the files that links lead to
	opened   map[*file]struct{}
	held     map[*file]struct{} // open, and without a name
	lively   map[*file]struct{}
	maxOpen  int
	pinned   *file // not to be closed just now

	scans                            int
	scanSoon                         bool
	scannedAt                        time.Time
	nextScan, earliestScan, nextPoll time.Time
	stopping                         bool
	listError, lost                  error

	since    time.Time // rotations last written before this are left alone
	resumed  bool
	handover handover
	progress
}

// progress is what Resume makes anew from Kafka's positions.
type progress struct {
	tracks  map[string]*track
	strays  map[string]*track // without a file
	orphans map[string]*track // outside the globs, and without a file
	changed map[string]*track // to be saved, or with nil forgotten
	logs    map[string]*log
	serial  int64

	turns     []*file
	waiting   map[*file]time.Time // with an incomplete event, and when to look again if ever
	unpacking *file               // gzip files are read one at a time, to bound memory
	committed int64

	due              []*track // what the watermark waits for, to become dueAt
	dueAt, watermark time.Time
}

type meters struct {
	cursor.Losses
	files, open, unreadable, held prometheus.Gauge
}

func newFollower(s *Settings, rt sources.Runtime) *follower {
	m := rt.Metrics
	fo := &follower{
		settings: s, rt: rt, watcher: notify.New(m.Log), globs: newGlobs(s.Paths, s.Exclude),
		rotatedPaths: rotatedGlobs(s.RotatedPaths), byTarget: map[string]*file{},
		reader: cursor.NewReader(rt, &s.Common, &s.Settings), maxOpen: openFileLimit(s.MaxOpenFiles),
		files: map[cursor.Key]*file{}, byPath: map[string]*file{},
		opened: map[*file]struct{}{}, held: map[*file]struct{}{}, lively: map[*file]struct{}{},
		since: time.Now(), elapsed: time.Since,
		meters: meters{
			Losses:     cursor.NewLosses(m),
			files:      m.Gauge("files", "Files that are followed, or wait to be read."),
			open:       m.Gauge("open_files", "Files that are open."),
			unreadable: m.Gauge("unreadable_files", "Files that cannot be read."),
			held:       m.Gauge("held_bytes", "Bytes of deleted files that are held open until Kafka has them."),
		},
	}
	m.DiscrepancyKinds(filePassedOver)
	holes := m.Counter("hole_bytes_total", "NUL bytes skipped in files, as a crash leaves them, or truncation under a writer that does not append.")
	fo.reader.Holes = func(bytes int) { holes.Add(float64(bytes)) }
	return fo
}

// Resume implements commit.Reader.
func (fo *follower) Resume(state positions.State, now time.Time) {
	fo.now = now
	fo.progress = progress{
		tracks: map[string]*track{}, strays: map[string]*track{}, changed: map[string]*track{},
		orphans: map[string]*track{}, logs: map[string]*log{}, waiting: map[*file]time.Time{},
	}
	ranBefore := state.Source != nil && !state.Source.Since.IsZero()
	if ranBefore {
		fo.since, fo.watermark = state.Source.Since, state.Source.Watermark
	}
	for _, f := range fo.files {
		f.track, f.queued, f.copied, f.err = nil, false, false, nil
		if fo.rest(f); ranBefore {
			f.skip = 0
		}
	}
	if !ranBefore {
		fo.takeOver()
	}
	ids := slices.SortedFunc(maps.Keys(state.Files), func(a, b string) int { return int(state.Files[a].Serial - state.Files[b].Serial) })
	outside := map[string]positions.File{}
	for _, id := range ids {
		pos := state.Files[id]
		fo.serial = pos.Serial
		if fo.globs.covers(pos.Path) || pos.Origin != "" && fo.globs.covers(pos.Origin) {
			fo.strays[id] = fo.addTrack(id, pos)
			fo.strays[id].strayAt = now
		} else {
			outside[id] = pos
		}
	}
	fo.findOrphans(outside)
	fo.resumed = true
	// Twice where the first is unsure, so that the first transaction has every file of the start.
	for again := 0; again == 0 || fo.scanSoon && again <= patientScans; again++ {
		fo.scan()
	}
	for _, l := range fo.logs {
		for _, t := range l.tracks[:len(l.tracks)-1] {
			if t.file != nil && t.file.unread() > 0 {
				t.owed = t.file.end()
			}
		}
	}
}

func (fo *follower) addTrack(id string, pos positions.File) *track {
	t := &track{id: id, File: pos}
	live := lineageOf(t.origin()).live
	if fo.logs[live] == nil {
		fo.logs[live] = &log{live: live, lane: fo.reader.Lane(live)}
	}
	t.log, fo.tracks[id] = fo.logs[live], t
	t.log.tracks = append(t.log.tracks, t)
	return t
}

// Look implements commit.Reader.
func (fo *follower) Look(now time.Time) (ready bool, next time.Time) {
	fo.now = now
	fo.takeHints()
	polling := !fo.rt.Once || fo.scans == 0
	if polling && !now.Before(fo.nextScan) || fo.scanSoon && !now.Before(fo.earliestScan) {
		fo.scan()
	}
	if !now.Before(fo.nextPoll) {
		fo.pollLively()
	}
	next = now.Add(time.Hour)
	soon := func(when bool, t time.Time) {
		if when && t.Before(next) {
			next = t
		}
	}
	for f, at := range fo.waiting {
		if !at.IsZero() && !now.Before(at) {
			fo.enqueue(f)
		} else {
			soon(!at.IsZero(), at)
		}
	}
	soon(!fo.rt.Once, fo.nextScan)
	soon(fo.scanSoon, fo.earliestScan)
	soon(len(fo.lively)+len(fo.held) > 0, fo.nextPoll)
	return len(fo.changed) > 0 || slices.ContainsFunc(fo.turns, fo.mayRead), next
}

func (fo *follower) takeHints() {
	hints := fo.watcher.Take()
	fo.scanSoon = fo.scanSoon || hints.Names
	for path := range hints.Written {
		switch f := cmp.Or(fo.byPath[path], fo.byTarget[path]); {
		case f == nil:
		case f.track == nil:
			fo.scanSoon = fo.scanSoon || fo.resumed && f.wanted
		case !f.queued && !f.gzip:
			fo.enqueue(f)
		}
	}
}

func (fo *follower) pollLively() {
	fo.nextPoll = fo.now.Add(min(livelyPoll, fo.settings.PollInterval))
	for f := range fo.lively {
		if fo.poll(f); fo.quiet(f, livelyFor) {
			delete(fo.lively, f)
		}
	}
	for f := range fo.held {
		fo.poll(f)
		fo.release(f)
	}
}

// quiet reports whether a file has not grown for so long. A single run waits for nothing.
func (fo *follower) quiet(f *file, d time.Duration) bool {
	return fo.rt.Once || fo.now.Sub(f.changedAt) >= d
}

// Committed implements commit.Reader.
func (fo *follower) Committed(number int64) { fo.committed = number }

// Stop implements commit.Reader.
func (fo *follower) Stop() {
	// One last look, for files that were deleted a moment ago.
	fo.stopping = true
	fo.scan()
	for f := range fo.held {
		if f.track != nil {
			fo.enqueue(f)
		}
	}
}

// Progress implements commit.Reader.
func (fo *follower) Progress() commit.Progress {
	fo.advanceWatermark()
	p := commit.Progress{Since: fo.since}
	p.Watermark = fo.watermark
	for _, f := range fo.turns {
		p.Backlog += f.unread()
	}
	for f := range fo.waiting {
		p.Backlog += f.unread()
	}
	var held int64
	for f := range fo.held {
		held += f.stat.Size
		switch t := f.track; {
		case f.err != nil || f.copied:
		case t == nil:
			p.AtRisk += f.size()
		case t.savedIn > fo.committed:
			p.AtRisk += f.unread() + t.Offset - t.safe
		default:
			p.AtRisk += f.unread()
		}
	}
	p.Finished = fo.rt.Once && fo.resumed && !fo.scanSoon && len(fo.turns) == 0
	fo.meters.held.Set(float64(held))
	fo.meters.open.Set(float64(len(fo.opened)))
	return p
}

// failure returns why a single run is incomplete.
func (fo *follower) failure() error {
	if !fo.rt.Once {
		return nil
	}
	const mostNamed = 10
	problems := []error{fo.listError, fo.lost}
	for _, f := range fo.files {
		if f.err != nil && len(problems) < mostNamed {
			problems = append(problems, f.err)
		}
	}
	return errors.Join(problems...)
}
