package tail

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"sluice/bridge/sources/internal/cursor"
)

const (
	// The pause after a scan is so many times its length, to bound its share of a core.
	idleFactor, hurryFactor = 100, 5
	longestPause            = 30 * time.Second
)

// scan lists the globs, and updates the files and their positions from what it finds.
func (fo *follower) scan() {
	began := time.Now()
	fo.scans++
	fo.scanSoon, fo.scannedAt = false, fo.now
	l := fo.globs.list()
	watched := slices.Collect(maps.Keys(l.dirs))
	for _, link := range l.links {
		watched = append(watched, filepath.Dir(link.target))
	}
	slices.Sort(watched)
	fo.watcher.Watch(slices.Compact(watched))
	fo.registerAll(l.files)
	fo.searchNearby(l)
	listed := fo.elapsed(began)

	var unknown []*file
	for _, f := range fo.files {
		if f.scan != fo.scans && !l.mayHide(f.path) && !fo.hold(f) {
			continue
		}
		if f.position == nil {
			unknown = append(unknown, f)
		}
	}
	if fo.resumed {
		fo.identify(unknown, l)
		fo.proposeWatermark(l)
	} else {
		fo.openEarly(unknown)
	}
	fo.report(l)
	fo.earliestScan = fo.now.Add(min(hurryFactor*listed, time.Second))
	fo.nextScan = fo.now.Add(max(fo.settings.PollInterval, min(idleFactor*listed, longestPause)))
}

func (fo *follower) registerAll(files []listedFile) {
	// Register known names first, so that a file with several hard links keeps its name.
	var rest []listedFile
	clear(fo.byPath)
	clear(fo.byTarget)
	for _, s := range files {
		if f := fo.files[s.stat.Key]; f != nil && f.path == s.path {
			fo.register(s)
		} else {
			rest = append(rest, s)
		}
	}
	for _, s := range rest {
		fo.register(s)
	}
}

// register adds a listed file to the follower's files, or updates the one with its inode.
func (fo *follower) register(s listedFile) {
	f := fo.files[s.stat.Key]
	if f == nil {
		f = &file{path: s.path, stat: s.stat, changedAt: fo.now}
		if modified := time.Unix(0, s.stat.Modified); modified.Before(fo.now) {
			f.changedAt = modified
		}
		if fo.scans == 1 && fo.settings.Start == "end" {
			f.skip = s.stat.Size
		}
		fo.files[s.stat.Key] = f
	}
	if fo.byPath[s.path] = f; s.link {
		fo.byTarget[s.target] = f
	}
	if f.scan == fo.scans {
		f.role = max(f.role, s.role)
		f.wanted = f.wanted || s.role == matched
		return
	}
	renamed := f.path != s.path
	if renamed && f.content == nil && f.position == nil {
		f.wanted, f.predates, f.log, f.extent = false, false, "", cursor.Extent{} // this may be another file with the same inode
	}
	if renamed && f.link && f.wanted && f.position == nil && s.role == neighbour {
		f.log, f.firstAt = f.path, f.target // its new name does not tell that the link led to it
	}
	f.path, f.target, f.link, f.role, f.scan, f.gone = s.path, s.target, s.link, s.role, fo.scans, false
	f.wanted = f.wanted || s.role == matched
	delete(fo.held, f)
	changed := fo.observe(f, s.stat)
	if changed {
		fo.active[f] = struct{}{}
	}
	if changed && renamed && f.content == nil {
		// The inode may have been reused for another file, which may not be readable yet.
		// Detach it, so that a copy with the real content can take the position.
		fo.detach(f, false)
	}
	if f.position != nil && (changed || renamed || f.extent.Padded && f.err == nil || fo.worthRetrying(f)) {
		fo.verify(f)
	} else if changed {
		f.err = nil
	}
}

// worthRetrying reports whether a file has an error that may pass. A corrupt file is tried again only when it
// changes.
func (fo *follower) worthRetrying(f *file) bool { return f.err != nil && !cursor.IsCorrupt(f.err) }

// hold keeps a deleted or moved file open for as long as it may have bytes that Kafka lacks. It returns false once
// the file is dropped.
func (fo *follower) hold(f *file) bool {
	if f.content == nil || !f.wanted || f.copied {
		fo.drop(f)
		return false
	}
	if !f.gone {
		f.gone, fo.held[f] = true, struct{}{}
		if fo.byPath[f.path] != nil {
			f.keepUntil = fo.scans + missesUntilGone
		}
		if f.position != nil {
			fo.enqueue(f)
		}
	}
	if replacement := fo.byPath[f.path]; replacement == nil || replacement.stat.Size == 0 {
		f.nameWasFree = true
	}
	fo.poll(f)
	if pos := f.position; pos != nil && f.stat.Deleted && pos.Gone == 0 {
		pos.Gone, fo.changed[pos.id] = fo.now.UnixNano(), pos
	}
	return !fo.release(f)
}

// release drops a held file that is quiet, and of which Kafka has everything.
func (fo *follower) release(f *file) bool {
	done := f.size() == 0 || f.err != nil
	if pos := f.position; pos != nil {
		done = (f.unread() == 0 && !pos.Open.Any() || f.err != nil) && pos.lastBatch <= fo.committed
	}
	if done = done && fo.quiet(f, fo.settings.RotateWait) && fo.scans >= f.keepUntil; done {
		fo.drop(f)
	}
	return done
}

// poll looks at an open file without a scan.
func (fo *follower) poll(f *file) {
	if f.content == nil {
		return
	}
	if stat, err := f.content.Stat(); err == nil && (fo.observe(f, stat) || f.extent.Padded && f.position != nil && f.err == nil) {
		if f.position != nil {
			fo.verify(f)
		} else {
			fo.scanSoon = true
		}
	}
}

// openEarly holds files while the positions are not known yet, in case they are deleted meanwhile.
func (fo *follower) openEarly(unknown []*file) {
	for _, f := range unknown {
		if f.wanted = f.wanted || f.role == rotation && f.stat.Modified >= fo.since.UnixNano(); f.wanted && len(fo.opened) < fo.maxOpen {
			_ = fo.open(f) // a failure comes again, and is reported, when the file is identified
		}
	}
}

func (fo *follower) report(l *listing) {
	m := fo.rt.Metrics
	if fo.listError = nil; len(l.errors) > 0 {
		fo.listError = fmt.Errorf("looking for files: %w; give the agent's user the right to, or narrow PATHS", l.errors[0])
		m.FailPart(cursor.StageRead, "directories", fo.listError)
	} else {
		m.RecoverPart(cursor.StageRead, "directories")
	}
	followed, unreadable := 0, 0
	for _, f := range fo.files {
		if f.wanted {
			followed++
		}
		if f.err != nil {
			if unreadable++; unreadable == 1 && fo.quiet(f, fo.settings.RotateWait) {
				m.FailPart(cursor.StageRead, "files", f.err)
			}
		}
	}
	if unreadable == 0 {
		m.RecoverPart(cursor.StageRead, "files")
	}
	if fo.scans == 1 && followed == 0 && !fo.rt.Once {
		m.Log.Warn().Strs("paths", fo.settings.Paths).Msg("no file matches yet; waiting for one")
	}
	fo.meters.files.Set(float64(followed))
	fo.meters.unreadable.Set(float64(unreadable))
}

// proposeWatermark notes how far each file must be read for the watermark to reach the present time. It does
// nothing while an earlier proposal is open, or while a file is unaccounted for.
func (fo *follower) proposeWatermark(l *listing) {
	fo.advanceWatermark()
	if len(fo.beforeWatermark) > 0 || len(l.errors) > 0 {
		return
	}
	for _, pos := range fo.detached {
		if pos.misses < missesUntilGone {
			return
		}
	}
	var due []*position
	for _, f := range fo.files {
		switch pos := f.position; {
		case pos == nil && f.wanted && !f.copied && f.size() > 0 && !cursor.IsCorrupt(f.err):
			return
		case pos != nil && f.unread() > 0:
			pos.watermarkOffset, due = f.end(), append(due, pos)
		case pos != nil && pos.Open.Any():
			pos.watermarkOffset, due = pos.Offset, append(due, pos)
		}
	}
	fo.beforeWatermark, fo.nextWatermark = due, fo.now
	fo.advanceWatermark()
}

func (fo *follower) advanceWatermark() {
	for len(fo.beforeWatermark) > 0 {
		pos := fo.beforeWatermark[len(fo.beforeWatermark)-1]
		reached := sentTo(&pos.File)
		if fo.now.Sub(fo.nextWatermark) > fo.settings.PartialTimeout {
			reached = pos.Offset // a line that keeps growing may stay open for ever
		}
		if reached < pos.watermarkOffset && fo.positions[pos.id] == pos {
			return
		}
		fo.beforeWatermark = fo.beforeWatermark[:len(fo.beforeWatermark)-1]
	}
	if fo.nextWatermark.After(fo.watermark) {
		fo.watermark = fo.nextWatermark
	}
}
