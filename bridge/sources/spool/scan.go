package spool

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sluice/bridge/sources/internal/cursor"
)

const (
	// The pause after a scan is so many times its length, to bound its share of a core.
	idleFactor   = 100
	longestPause = 30 * time.Second

	// patientScans is how many scans must miss a file before it counts as gone.
	patientScans = 2
)

type sighting struct {
	path string
	stat cursor.Stat
}

type listing struct {
	files []sighting
	err   error // the first; the listing is incomplete
}

func (s *Settings) list() listing {
	var l listing
	// The slash makes the walk follow a DIR that is a link.
	_ = filepath.WalkDir(s.Dir+"/", func(path string, entry fs.DirEntry, err error) error { // errors stay in l
		top := path == s.Dir+"/"
		switch {
		case err != nil || top:
		case entry.IsDir() && (!s.Recursive || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && s.takes(entry.Name()):
			var info fs.FileInfo
			if info, err = os.Stat(path); err == nil && info.Mode().IsRegular() {
				l.files = append(l.files, sighting{path, cursor.StatOf(info)})
			}
		}
		if err != nil && l.err == nil && (top || !errors.Is(err, fs.ErrNotExist)) {
			l.err = fmt.Errorf("listing the spool: %w; DIR must be a directory that the agent's user may read", err)
		}
		return nil
	})
	return l
}

// scan brings the files and their positions in line with the directory, and queues what is to be read.
func (sp *spooler) scan() {
	began := time.Now()
	l := sp.settings.list()
	sp.nextScan = sp.now.Add(max(sp.settings.PollInterval, min(idleFactor*time.Since(began), longestPause)))
	sp.scans++
	for _, s := range l.files {
		sp.sight(s)
	}
	for _, f := range sp.files {
		if f.gone = f.scan != sp.scans && l.err == nil; f.gone && f != sp.current {
			if f.track == nil && f.ready && f.stat.Size > 0 && f.err == nil {
				sp.meters.Notice(cursor.FileGone, f.path, "was deleted or moved while it waited its turn, and none of it was sent; leave a file alone once it is in the spool")
			}
			sp.detach(f)
			delete(sp.files, f.stat.Key)
		}
	}
	if sp.listError = l.err; l.err != nil {
		sp.rt.Metrics.FailPart(cursor.StageRead, "directory", l.err)
	} else {
		sp.rt.Metrics.RecoverPart(cursor.StageRead, "directory")
	}
	if sp.resumed {
		sp.identify()
		sp.forgetOrphans()
		sp.plan()
	}
}

func (sp *spooler) sight(s sighting) {
	f := sp.files[s.stat.Key]
	if f == nil {
		if sp.rt.Once && sp.scans > 1 && !sp.named[s.path] {
			return
		}
		f = &file{path: s.path, stat: s.stat, changedAt: sp.now}
		if modified := time.Unix(0, s.stat.Modified); modified.Before(sp.now) {
			f.changedAt = modified
		}
		if sp.files[s.stat.Key] = f; sp.rt.Once && sp.scans == 1 {
			sp.named[s.path] = true
		}
	}
	if f.scan == sp.scans {
		return // a second link
	}
	renamed := f.path != s.path
	f.path, f.scan = s.path, sp.scans
	if sp.observe(f, s.stat) && renamed && f != sp.current {
		sp.detach(f) // it may be another file with the same inode
	}
	if t := f.track; t != nil && t.Path != f.path {
		t.Path, sp.changed[t.id] = f.path, t
	}
}

// observe takes in a file's size and time. After a change it has to settle again.
func (sp *spooler) observe(f *file, stat cursor.Stat) (changed bool) {
	changed = stat.Size != f.stat.Size || stat.Modified != f.stat.Modified
	if changed && f.track != nil && stat.Size != f.stat.Size {
		sp.noticeChange(f)
	}
	if f.stat = stat; changed {
		f.changedAt, f.err, f.sent, f.ready = sp.now, nil, false, false
		if f == sp.current && !f.gone {
			sp.closeCurrent()
		}
	}
	return changed
}

func (sp *spooler) noticeChange(f *file) {
	if f.noticed {
		return
	}
	f.noticed = true
	sp.meters.Notice(fileChanged, f.path, "has changed its size since it was first read, so a line of it may be sent in two parts; "+
		"make SETTLE_TIME longer than the writer's pauses, or write under a name that begins with a dot and then rename")
}

func (sp *spooler) detach(f *file) {
	if t := f.track; t != nil {
		sp.strays[t.id] = t
	}
	f.track, f.sent = nil, false
}

// identify gives files the positions that Kafka has for them, and retires the other positions.
func (sp *spooler) identify() {
	if len(sp.strays) == 0 {
		return
	}
	byInode, byPath := map[uint64][]*file{}, map[string]*file{}
	for _, f := range sp.files {
		if f.track == nil {
			byInode[f.stat.Inode], byPath[f.path] = append(byInode[f.stat.Inode], f), f
		}
	}
	sp.doubtful = map[*file]bool{}
	for id, t := range sp.strays {
		sure := sp.listError == nil
		for _, f := range append(slices.Clip(byInode[t.Inode]), byPath[t.Path]) {
			if f == nil || f.track != nil || sp.strays[id] == nil || !sp.resembles(f, t) {
				continue
			}
			if err := sp.adopt(f, t); err != nil && !cursor.IsCorrupt(err) {
				sure, sp.doubtful[f] = false, true
				sp.trouble(f, err)
			}
		}
		if sure && sp.strays[id] != nil {
			sp.mourn(t, byPath[t.Path] != nil)
		}
	}
}

// resembles reports whether f is the file of t, provided that it has the same content.
// A reused name is a new file, even with the same bytes.
func (sp *spooler) resembles(f *file, t *track) bool {
	switch {
	case f.stat.Modified == t.Modified:
		return f.stat.Inode == t.Inode || !t.Done || sp.settings.OnComplete == keep // a new mount may number inodes anew
	case f.stat.Inode != t.Inode || t.misses >= patientScans:
		return false
	}
	// Once we have deleted a file, the next of its name may well get its inode too.
	grown := f.stat.Size > t.Size && sp.settings.OnComplete != remove
	return !t.Done || f.path == t.Path && (grown || sp.settings.OnComplete == keep)
}

func (sp *spooler) adopt(f *file, t *track) error {
	content, head, err := open(f)
	if err != nil {
		return err
	}
	defer content.Close()
	holds, err := content.Holds(&t.File, head, f.stat)
	if holds {
		delete(sp.strays, t.id)
		f.track, f.err, t.misses = t, nil, 0
		f.sent = t.Done && f.stat.Modified == t.Modified && (content.Gzip() || f.stat.Size == t.Size)
		if !content.Gzip() && f.stat.Size != t.Size {
			sp.noticeChange(f)
		}
		if t.Path != f.path || t.Inode != f.stat.Inode || t.Gone != 0 {
			t.Path, t.Inode, t.Gone, sp.changed[t.id] = f.path, f.stat.Inode, 0, t
		}
	}
	return err
}

// mourn reports a track that stays without a file, and forgets it in time. With replaced, another file has its name.
func (sp *spooler) mourn(t *track, replaced bool) {
	if t.misses++; t.misses < patientScans {
		sp.nextScan = sp.now.Add(min(sp.settings.PollInterval, 100*time.Millisecond))
		return
	}
	if t.misses == patientScans {
		// A file that is done is meant to go, and its name to be used again, unless it is kept.
		switch {
		case t.Gone != 0:
		case replaced && (!t.Done || sp.settings.OnComplete == keep):
			sp.noticeReplaced(t)
		case !t.Done:
			sp.meters.Notice(cursor.FileGone, t.Path, fmt.Sprintf("is gone, after %d bytes of it were sent", t.Offset))
		}
		sp.lose(t)
	}
	if t.Done && sp.settings.OnComplete != keep {
		sp.changed[t.id] = nil
	} else if !sp.expire(t) {
		return
	}
	delete(sp.strays, t.id)
}

func (sp *spooler) noticeReplaced(t *track) {
	sp.meters.Notice(cursor.FileReplaced, t.Path, fmt.Sprintf("is no longer the file of which %d bytes were sent, and is read from its start", t.Offset))
}

// expire saves that a track's file is gone, or forgets the track if that is long ago.
func (sp *spooler) expire(t *track) bool {
	news, expired := cursor.Absent(&t.File, sp.now)
	if expired {
		sp.changed[t.id] = nil
	} else if news {
		sp.changed[t.id] = t
	}
	return expired
}

func (sp *spooler) forgetOrphans() { sp.orphans = slices.DeleteFunc(sp.orphans, sp.expire) }

func (sp *spooler) lose(t *track) {
	if t.Offset < t.Size {
		err := fmt.Errorf("bytes %d to %d of %s are lost: the file was deleted or replaced before they were read; "+
			"leave a file alone once it is in the spool", t.Offset, t.Size, t.Path)
		sp.meters.Lose(err, t.Size-t.Offset)
		sp.problem(err)
		t.Size, sp.changed[t.id] = t.Offset, t
	}
}

// plan queues the files that are still to be read, and those that wait to be finished.
func (sp *spooler) plan() {
	sp.queue, sp.finishing = sp.queue[:0], sp.finishing[:0]
	watermark, unreadable := sp.now, 0
	for _, f := range sp.files {
		switch {
		case f.sent:
			if sp.settings.OnComplete != keep {
				sp.finishing = append(sp.finishing, f)
			}
			continue
		case f.err != nil:
			if unreadable++; cursor.IsCorrupt(f.err) {
				continue
			}
		}
		if f.ready = sp.settled(f); f != sp.current && !sp.doubtful[f] {
			sp.queue = append(sp.queue, f)
		}
		if !f.awaited {
			f.awaited, f.after = true, sp.listedAt
		}
		if f.after.Before(watermark) {
			watermark = f.after
		}
	}
	slices.SortFunc(sp.queue, sp.compare)
	if sp.listError == nil {
		if sp.listedAt = sp.now; watermark.After(sp.watermark) {
			sp.watermark = watermark
		}
	}
	if unreadable == 0 {
		sp.rt.Metrics.RecoverPart(cursor.StageRead, "files")
	}
	sp.meters.unreadable.Set(float64(unreadable))
}

// compare orders files. One that has been begun comes first.
func (sp *spooler) compare(a, b *file) int {
	if (a.track == nil) != (b.track == nil) {
		if a.track != nil {
			return -1
		}
		return 1
	}
	age := cmp.Compare(a.stat.Modified, b.stat.Modified)
	switch sp.settings.Order {
	case "youngest":
		age = -age
	case "name":
		age = 0
	}
	return cmp.Or(age, cmp.Compare(a.path, b.path))
}
