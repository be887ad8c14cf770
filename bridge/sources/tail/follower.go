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
	"sluice/bridge/sources/internal/container"
	"sluice/bridge/sources/internal/cursor"
	"sluice/bridge/sources/internal/notify"
	"sluice/offsets/positions"
)

const (
	// Files that grew within activeFor are polled every activePoll, since some file systems send no change notices.
	activeFor  = 30 * time.Second
	activePoll = 250 * time.Millisecond
)

// follower is the commit.Reader of a tail source.
type follower struct {
	settings     *Settings
	rt           sources.Runtime
	globs        globs
	rotatedPaths globs
	reader       *cursor.Reader
	containers   *cursor.Containers // nil unless FORMAT=container
	watcher      *notify.Watcher
	meters       meters
	now          time.Time
	elapsed      func(time.Time) time.Duration // on the real clock, which paces the scans

	// What is on this machine.
	files    map[cursor.Key]*file
	byPath   map[string]*file
	byTarget map[string]*file // the files that links lead to
	opened   map[*file]struct{}
	held     map[*file]struct{} // deleted or moved away, and kept open
	active   map[*file]struct{}
	maxOpen  int
	pinned   *file // being compared with another, so closeIdle must leave it open

	scans                            int
	scanSoon                         bool
	scannedAt                        time.Time
	nextScan, earliestScan, nextPoll time.Time
	stopping                         bool
	listError, lost                  error

	since   time.Time // rotations last written before this are left alone
	resumed bool
	flume   flumeState
	progress
}

// progress is what Resume makes anew from Kafka's positions.
type progress struct {
	positions    map[string]*position
	detached     map[string]*position // without a file
	outsideGlobs map[string]*position // outside the globs, and without a file
	changed      map[string]*position // to be saved with the next batch; nil deletes the position
	logs         map[string]*log
	serial       int64

	turns     []*file
	waiting   map[*file]time.Time // with an incomplete event, and when to look again if ever
	unpacking *file               // gzip files are read one at a time, to bound memory
	committed int64

	due          map[*log]time.Time // containers' logs with open events, and when to look at those
	joinerMemory int

	beforeWatermark          []*position // once these have reached their watermarkOffset, watermark becomes nextWatermark
	nextWatermark, watermark time.Time
}

type meters struct {
	cursor.Losses
	files, open, unreadable, held prometheus.Gauge
	unfinished                    prometheus.Counter
}

func newFollower(s *Settings, rt sources.Runtime) *follower {
	m := rt.Metrics
	fo := &follower{
		settings: s, rt: rt, watcher: notify.New(m.Log), globs: newGlobs(s.Paths, s.Exclude),
		rotatedPaths: rotatedGlobs(s.RotatedPaths), byTarget: map[string]*file{},
		reader: cursor.NewReader(rt, &s.Common, &s.Settings), maxOpen: openFileLimit(s.MaxOpenFiles),
		files: map[cursor.Key]*file{}, byPath: map[string]*file{},
		opened: map[*file]struct{}{}, held: map[*file]struct{}{}, active: map[*file]struct{}{},
		since: time.Now(), elapsed: time.Since,
		meters: meters{
			Losses:     cursor.NewLosses(m),
			files:      m.Gauge("files", "Files that are followed, or wait to be read."),
			open:       m.Gauge("open_files", "Files that are open."),
			unreadable: m.Gauge("unreadable_files", "Files that cannot be read."),
			held:       m.Gauge("held_bytes", "Bytes of deleted files that are held open until Kafka has them."),
			unfinished: m.Counter("unfinished_lines_total", "Partial lines of containers that were sent without their end."),
		},
	}
	m.DiscrepancyKinds(filePassedOver)
	holes := m.Counter("hole_bytes_total", "NUL bytes skipped in files, as a crash leaves them, or truncation under a writer that does not append.")
	fo.reader.Holes = func(bytes int) { holes.Add(float64(bytes)) }
	unparsed := m.Counter("unparsed_lines_total", "Lines that are in no container runtime's format, and were sent as they are.")
	if s.readsContainers() {
		fo.containers = fo.reader.ForContainers(s.MultilineTimeout, unparsed.Inc)
	}
	return fo
}

// Resume implements commit.Reader.
func (fo *follower) Resume(state positions.State, now time.Time) {
	fo.now = now
	fo.progress = progress{
		positions: map[string]*position{}, detached: map[string]*position{}, changed: map[string]*position{},
		outsideGlobs: map[string]*position{}, logs: map[string]*log{}, waiting: map[*file]time.Time{}, due: map[*log]time.Time{},
	}
	ranBefore := state.Source != nil && !state.Source.Since.IsZero()
	if ranBefore {
		fo.since, fo.watermark = state.Source.Since, state.Source.Watermark
	}
	for _, f := range fo.files {
		f.position, f.queued, f.copied, f.err = nil, false, false, nil
		if fo.freeBuffers(f); ranBefore {
			f.skip = 0
		}
	}
	if !ranBefore {
		fo.applyFlumePositions()
	}
	ids := slices.SortedFunc(maps.Keys(state.Files), func(a, b string) int { return int(state.Files[a].Serial - state.Files[b].Serial) })
	outside := map[string]positions.File{}
	for _, id := range ids {
		pos := state.Files[id]
		fo.serial = pos.Serial
		if fo.globs.covers(pos.Path) || pos.Origin != "" && fo.globs.covers(pos.Origin) {
			fo.detached[id] = fo.addPosition(id, pos)
			fo.detached[id].detachedAt = now
		} else {
			outside[id] = pos
		}
	}
	fo.findMissingOutsideGlobs(outside)
	fo.resumed = true
	// Scan again while a file is unaccounted for, so that the first transaction has a position for every file.
	for again := 0; again == 0 || fo.scanSoon && again <= missesUntilGone; again++ {
		fo.scan()
	}
	for _, l := range fo.logs {
		for _, pos := range l.positions[:len(l.positions)-1] {
			if pos.file != nil && pos.file.unread() > 0 {
				pos.readFirstTo = pos.file.end()
			}
		}
	}
}

func (fo *follower) addPosition(id string, stored positions.File) *position {
	if fo.containers == nil {
		stored = stored.Rewound()
		stored.SplitStream, stored.SplitTime = "", 0
	}
	pos := &position{id: id, File: stored, knownSince: fo.now}
	live := parseName(pos.origin()).live
	if fo.logs[live] == nil {
		fo.logs[live] = &log{live: live, lane: fo.reader.Lane(live)}
		if fo.containers != nil {
			fo.logs[live].name = container.NameOf(live)
		}
	}
	pos.log, fo.positions[id] = fo.logs[live], pos
	pos.log.positions = append(pos.log.positions, pos)
	if pos.Open.Any() {
		fo.due[pos.log] = fo.now
	}
	return pos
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
		fo.pollActive()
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
	for l, at := range fo.due {
		ready = ready || fo.isDue(l, at)
		soon(now.Before(at), at)
	}
	soon(!fo.rt.Once, fo.nextScan)
	soon(fo.scanSoon, fo.earliestScan)
	soon(len(fo.active)+len(fo.held) > 0, fo.nextPoll)
	return ready || len(fo.changed) > 0 || slices.ContainsFunc(fo.turns, fo.mayRead), next
}

func (fo *follower) takeHints() {
	hints := fo.watcher.Take()
	fo.scanSoon = fo.scanSoon || hints.Names
	for path := range hints.Written {
		switch f := cmp.Or(fo.byPath[path], fo.byTarget[path]); {
		case f == nil:
		case f.position == nil:
			fo.scanSoon = fo.scanSoon || fo.resumed && f.wanted
		case !f.queued && !f.gzip:
			fo.enqueue(f)
		}
	}
}

func (fo *follower) pollActive() {
	fo.nextPoll = fo.now.Add(min(activePoll, fo.settings.PollInterval))
	for f := range fo.active {
		if fo.poll(f); fo.quiet(f, activeFor) {
			delete(fo.active, f)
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
		if f.position != nil {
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
	for l := range fo.due {
		for _, pos := range l.positions {
			p.Backlog += pos.Open.Bytes()
		}
	}
	var held int64
	for f := range fo.held {
		held += f.stat.Size
		switch pos := f.position; {
		case f.err != nil || f.copied:
		case pos == nil:
			p.AtRisk += f.size()
		case pos.lastBatch > fo.committed:
			p.AtRisk += f.unread() + pos.Offset - pos.committedOffset
		default:
			p.AtRisk += f.unread() + pos.Open.Bytes()
		}
	}
	p.Finished = fo.rt.Once && fo.resumed && !fo.scanSoon && len(fo.turns) == 0 && len(fo.due) == 0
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
