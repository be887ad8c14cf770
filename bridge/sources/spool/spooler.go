package spool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/bridge/sources"
	"sluice/bridge/sources/internal/commit"
	"sluice/bridge/sources/internal/cursor"
	"sluice/bridge/sources/internal/lines"
	"sluice/offsets/positions"
)

// mostTurns bounds one Fill, and with it the positions in one batch.
const mostTurns = 1024

// fileChanged is the kind of discrepancy of a file that grows or shrinks once it is being sent.
const fileChanged = "file_changed"

// file is one inode in the directory.
type file struct {
	path  string
	stat  cursor.Stat
	track *track // nil until reading has begun

	scan      int // the last scan that saw it
	changedAt time.Time
	after     time.Time // it arrived later than this
	awaited   bool      // after is set, and holds the watermark back
	gone      bool
	ready     bool  // a scan has found it settled
	noticed   bool  // a change of it has been reported
	sent      bool  // all of it is in batches
	err       error // why it cannot be read
}

// track is a file's position in Kafka.
type track struct {
	id string
	positions.File
	savedIn int64 // the last batch that holds it
	misses  int   // scans that have not found its file
}

// spooler is the commit.Reader of a spool source.
type spooler struct {
	settings *Settings
	rt       sources.Runtime
	reader   *cursor.Reader
	meters   meters
	now      time.Time

	files     map[cursor.Key]*file
	named     map[string]bool // what a single run found at its start
	strays    map[string]*track
	changed   map[string]*track // to be saved, or with nil forgotten
	doubtful  map[*file]bool    // it may have a position, but cannot be read to tell
	orphans   []*track          // of another DIR, and without a file
	queue     []*file
	finishing []*file
	current   *file
	content   *cursor.Content // of current

	scans                                int
	committed                            int64
	since, nextScan, listedAt, watermark time.Time
	resumed, stopping                    bool
	listError                            error
	problems                             []error
}

type meters struct {
	cursor.Losses
	files, unreadable   prometheus.Gauge
	completed, setAside prometheus.Counter
}

func newSpooler(s *Settings, rt sources.Runtime) *spooler {
	m := rt.Metrics
	m.Stages(stageFinish)
	m.DiscrepancyKinds(fileChanged)
	return &spooler{
		settings: s, rt: rt, reader: cursor.NewReader(rt, &s.Common, &s.Settings),
		files: map[cursor.Key]*file{}, named: map[string]bool{}, since: time.Now(),
		meters: meters{
			Losses:     cursor.NewLosses(m),
			files:      m.Gauge("files", "Files that are followed, or wait to be read."),
			unreadable: m.Gauge("unreadable_files", "Files that cannot be read."),
			completed:  m.Counter("files_completed_total", "Files that were renamed or deleted once Kafka had them."),
			setAside:   m.Counter("files_set_aside_total", "Files that were not sent because they are damaged."),
		},
	}
}

// Resume implements commit.Reader.
func (sp *spooler) Resume(state positions.State, now time.Time) {
	sp.now = now
	sp.closeCurrent()
	sp.strays, sp.changed, sp.doubtful, sp.committed = map[string]*track{}, map[string]*track{}, nil, 0
	if sp.watermark = (time.Time{}); state.Source != nil && !state.Source.Since.IsZero() {
		sp.since, sp.watermark = state.Source.Since, state.Source.Watermark
	}
	sp.listedAt, sp.orphans = sp.watermark, nil
	for _, f := range sp.files {
		f.track, f.sent, f.awaited = nil, false, false
	}
	for id, pos := range state.Files {
		// Positions of another DIR stay in Kafka as long as their files do, in case that comes back.
		if strings.HasPrefix(pos.Path, strings.TrimSuffix(sp.settings.Dir, "/")+"/") {
			sp.strays[id] = &track{id: id, File: pos}
		} else if _, err := os.Lstat(pos.Path); errors.Is(err, fs.ErrNotExist) {
			sp.orphans = append(sp.orphans, &track{id: id, File: pos})
		}
	}
	sp.resumed = true
	sp.scan()
}

// Look implements commit.Reader.
func (sp *spooler) Look(now time.Time) (ready bool, next time.Time) {
	if sp.now = now; !now.Before(sp.nextScan) {
		sp.scan()
	}
	sp.finish()
	return len(sp.changed) > 0 || sp.readable(), sp.nextScan
}

func (sp *spooler) readable() bool {
	if sp.stopping {
		return sp.current != nil && sp.current.gone
	}
	return sp.current != nil || slices.ContainsFunc(sp.queue, sp.settled)
}

func (sp *spooler) settled(f *file) bool { return sp.now.Sub(f.changedAt) >= sp.settings.SettleTime }

// Fill implements commit.Reader. Files are read one after another.
func (sp *spooler) Fill(b *commit.Batch, now time.Time) (more bool) {
	sp.now = now
	for turns := 0; turns < mostTurns && sp.readable(); turns++ {
		if sp.current == nil {
			i := slices.IndexFunc(sp.queue, sp.settled)
			f := sp.queue[i]
			copy(sp.queue[1:], sp.queue[:i])
			sp.queue = sp.queue[1:]
			if err := sp.begin(f); err != nil {
				sp.trouble(f, err)
			}
		} else if sp.turn(b, sp.current) == cursor.NoRoom {
			break
		}
	}
	for id, t := range sp.changed {
		if t == nil {
			b.Forget(id)
		} else {
			t.savedIn = b.Number
			b.Save(id, t.File)
		}
	}
	clear(sp.changed)
	return sp.readable()
}

func open(f *file) (*cursor.Content, []byte, error) {
	content, err := cursor.Open(f.path, f.stat.Key)
	if err != nil {
		return nil, nil, err
	}
	var head []byte
	if err = content.Sniff(); err == nil {
		head, err = content.Head()
	}
	if err != nil {
		content.Close()
		return nil, nil, err
	}
	return content, head, nil
}

// begin makes f the current file. A gzip file is checked whole first, so that none of a damaged one is sent.
func (sp *spooler) begin(f *file) error {
	content, head, err := open(f)
	if err != nil {
		return err
	}
	length, err := content.Length()
	if err != nil {
		content.Close()
		return err
	}
	if f.track == nil {
		f.track = &track{id: rand.Text()[:16], File: cursor.Start(head)}
	}
	t := f.track
	t.Path, t.Inode, t.Size, t.Done = f.path, f.stat.Inode, max(t.Size, length), false
	sp.current, sp.content, f.err = f, content, nil
	return nil
}

func (sp *spooler) turn(b *commit.Batch, f *file) cursor.Outcome {
	t := f.track
	stat, err := sp.content.Stat()
	if err == nil && sp.observe(f, stat) && sp.current == nil {
		return cursor.More // it grows again, and a later scan queues it
	}
	outcome := cursor.More
	if err == nil {
		outcome, err = sp.reader.Turn(b, sp.content, &t.File, sp.reader.Lane(sp.settings.Dir), lines.Final)
		t.Modified, sp.changed[t.id] = f.stat.Modified, t
	}
	if err == nil && outcome != cursor.AtEnd {
		return outcome
	}
	sp.closeCurrent()
	if err != nil {
		sp.trouble(f, err)
		return cursor.More
	}
	sp.lose(t)
	t.Done, f.sent, f.awaited = true, true, false
	if sp.settings.OnComplete != keep {
		sp.finishing = append(sp.finishing, f)
	}
	return cursor.More
}

func (sp *spooler) closeCurrent() {
	if sp.current != nil {
		sp.content.Close()
		sp.current, sp.content = nil, nil
	}
}

// trouble deals with an error from a file. The others go on, and the next scan tries this one again.
func (sp *spooler) trouble(f *file, err error) {
	switch {
	case errors.Is(err, cursor.ErrMoved):
	case errors.Is(err, cursor.ErrChanged): // rewritten in place, and so a new file
		sp.noticeReplaced(f.track)
		sp.lose(f.track)
		sp.changed[f.track.id], f.track = nil, nil
	case cursor.IsCorrupt(err):
		sp.setAside(f, err)
	default:
		f.err = fmt.Errorf("%s cannot be read, and is passed over until it can: %w", f.path, err)
		sp.rt.Metrics.FailPart(cursor.StageRead, "files", f.err)
	}
}

// Committed implements commit.Reader.
func (sp *spooler) Committed(number int64) { sp.committed = number }

// Stop implements commit.Reader.
func (sp *spooler) Stop() { sp.stopping = true }

// Progress implements commit.Reader.
func (sp *spooler) Progress() commit.Progress {
	p := commit.Progress{Since: sp.since, Finished: sp.rt.Once && sp.resumed && len(sp.finishing) == 0}
	waiting := 0
	for _, f := range sp.files {
		if f.sent || f.err != nil && cursor.IsCorrupt(f.err) {
			continue
		}
		unread := f.stat.Size
		if t := f.track; t != nil {
			unread = max(t.Size, unread) - t.Offset
		}
		if f.gone {
			p.AtRisk += unread
		}
		waiting++
		p.Backlog += unread
		p.Finished = p.Finished && f.err != nil
	}
	for _, t := range sp.strays {
		p.Finished = p.Finished && (t.misses >= patientScans || sp.listError != nil || len(sp.doubtful) > 0)
	}
	if p.Watermark = sp.watermark; waiting == 0 {
		p.Watermark = sp.listedAt
	}
	sp.meters.files.Set(float64(waiting))
	return p
}

// problem notes something that makes a single run fail.
func (sp *spooler) problem(err error) {
	const mostNamed = 10
	if sp.rt.Once && len(sp.problems) < mostNamed {
		sp.problems = append(sp.problems, err)
	}
}

// failure returns why a single run is incomplete.
func (sp *spooler) failure() error {
	for _, f := range sp.files {
		if f.err != nil && !cursor.IsCorrupt(f.err) {
			sp.problem(f.err)
		}
	}
	if sp.listError != nil {
		sp.problem(sp.listError)
	}
	return errors.Join(sp.problems...)
}
