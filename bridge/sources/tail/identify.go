package tail

import (
	"cmp"
	"crypto/rand"
	"errors"
	"maps"
	"slices"

	"sluice/bridge/sources/internal/cursor"
)

// identify finds the track of each unknown file: first by inode and content,
// then by name and content, then by content alone. What is left, and is no copy, is a new file.
func (fo *follower) identify(unknown []*file, l *listing) {
	unknown = slices.DeleteFunc(unknown, func(f *file) bool {
		f.wanted = f.wanted || f.role == rotation && f.stat.Modified >= fo.since.UnixNano()
		return f.stat.Size == 0 || f.err != nil && !fo.worthRetrying(f)
	})
	strays := newStrayIndex(fo.strays)
	unsettled := map[string]bool{} // logs whose new files wait for the next scan
	pass := func(step func(*file) error) {
		for _, f := range unknown {
			if f.track != nil || f.err != nil {
				continue
			}
			err := step(f)
			if fo.rest(f); errors.Is(err, cursor.ErrMoved) || errors.Is(err, cursor.ErrChanged) {
				unsettled[f.live()], fo.scanSoon = true, true
			} else if err != nil && f.wanted {
				fo.trouble(f, err)
			}
		}
	}
	for _, f := range unknown {
		f.err = nil
	}
	if len(fo.strays) > 0 {
		pass(func(f *file) error { return fo.adoptByInode(f, strays.byInode[f.stat.Inode]) })
	}
	unknown = slices.DeleteFunc(unknown, func(f *file) bool { return f.track != nil })
	sortByAge(unknown)
	byName := func(f *file) error { return fo.unlessCopy(f, strays.originalsOf(f), fo.adopt) }
	if len(fo.strays) > 0 {
		pass(byName)
		fo.recognize(unknown, l, unsettled)
	}
	if unseen := fo.findUnseen(l); len(unseen) > 0 {
		all := map[*file]bool{}
		for _, f := range slices.Concat(unknown, unseen) {
			all[f] = true
		}
		unknown = slices.Collect(maps.Keys(all))
		if sortByAge(unknown); len(fo.strays) > 0 {
			pass(byName)
		}
	}
	if len(fo.strays) > 0 {
		pass(func(f *file) error { return fo.unlessCopy(f, strays.originalsOf(f), fo.adoptShortCopy) })
		pass(func(f *file) error { return fo.adoptRefill(f, strays, unsettled) })
		pass(func(f *file) error { return fo.adoptMoved(f, strays) })
	}
	pass(fo.takeOverHeld) // now, or the half line of the held file would be sent as a whole one
	fo.mourn(l, unsettled)
	pass(func(f *file) error {
		if !f.wanted {
			return nil
		}
		return fo.begin(f, unsettled[f.live()])
	})
	for _, f := range unknown {
		if !f.wanted {
			fo.close(f)
		}
	}
	fo.markSuperseded()
}

// sortByAge puts older files first, and the ones under a live name last.
func sortByAge(files []*file) {
	type aged struct {
		*file
		live, number int
	}
	list := make([]aged, len(files))
	for i, f := range files {
		name := lineageOf(f.path)
		if list[i] = (aged{f, 0, name.number}); f.live() == f.path && !f.gone {
			list[i].live = 1
		}
	}
	slices.SortFunc(list, func(a, b aged) int {
		return cmp.Or(a.live-b.live, cmp.Compare(a.stat.Modified, b.stat.Modified), b.number-a.number, compareNumbered(a.path, b.path))
	})
	places := map[string][]int{} // of each log's rotations
	for i, f := range list {
		if files[i] = f.file; f.live == 0 && !f.gone {
			places[f.file.live()] = append(places[f.file.live()], i)
		}
	}
	// A compressor may give a file the time of its own work, so there the dates in the names decide.
	for _, at := range places {
		log, packed, stamped := make([]*file, len(at)), false, true
		for i := range at {
			log[i] = files[at[i]]
			packed, stamped = packed || log[i].path != unpacked(log[i].path), stamped && stampOf(log[i].path) != ""
		}
		if packed && stamped {
			slices.SortStableFunc(log, func(a, b *file) int { return compareStamps(a.path, b.path) })
			for i := range at {
				files[at[i]] = log[i]
			}
		}
	}
}

// compareNumbered puts app_9.log before app_10.log.
func compareNumbered(a, b string) int {
	return slices.CompareFunc(numbersOf(a), numbersOf(b), func(a, b number) int {
		return cmp.Or(cmp.Compare(a.text, b.text), len(a.digits)-len(b.digits), cmp.Compare(a.digits, b.digits))
	})
}

// begin gives a new file its track, unless it is a copy. With wait, it gets only one that another file has by mistake.
func (fo *follower) begin(f *file, wait bool) error {
	head, err := fo.headOf(f)
	if err != nil || len(f.written(head)) == 0 {
		f.copied = err == nil && f.gzip // an empty gzip file has nothing to send either
		return err
	}
	if err := fo.takeOverHeld(f); f.track != nil || err != nil { // that file may have been begun only just now
		return err
	}
	head = f.written(head)
	copied, err := fo.isCopy(f, head)
	if copied && !f.copied {
		fo.rt.Metrics.Log.Debug().Str("file", f.path).Msg("not sent: it is a copy of another file")
	}
	if f.copied = copied; copied || err != nil {
		return err
	}
	if err := fo.reclaim(f, head); err != nil || wait {
		return err
	}
	pos := cursor.Start(head)
	if f.skip > 0 && f.inherited && !f.gzip {
		err = f.content.Seek(&pos, f.skip)
	} else if f.skip > 0 {
		err = fo.reader.SkipTo(f.content, &pos, head, min(f.skip, f.size()))
	}
	if err != nil {
		return err
	}
	fo.serial++
	pos.Path, pos.Serial, pos.Modified = f.path, fo.serial, f.stat.Modified
	if f.log != "" {
		pos.Origin, pos.Target = f.log, f.firstAt
	}
	t := fo.addTrack(rand.Text()[:16], pos)
	fo.changed[t.id] = t
	for _, earlier := range t.log.tracks {
		if earlier.file != nil && earlier.file.unread() > 0 {
			earlier.owed = earlier.file.end()
		}
	}
	fo.attach(t, f)
	fo.noticeShorterCopy(f)
	return nil
}

// reclaim mends a mistake that a header can cause. Where nothing more was sent
// of a file, its successor has passed for it. If the older file f fits that
// track too, it takes it, and ErrChanged has the successor identified anew.
func (fo *follower) reclaim(f *file, head []byte) error {
	l := fo.logs[f.live()]
	if l == nil || f.path == l.live && !f.gone || f.skip > 0 {
		return nil
	}
	for _, t := range l.tracks {
		if t.file == nil || t.origin() != l.live || t.file.stat.Modified <= f.stat.Modified || compareStamps(t.Path, f.path) < 0 {
			continue
		}
		sent := t.File
		if int64(sent.HeadSize) > sent.Offset { // that head may be the successor's, and Tail covers all that was sent
			own := cursor.Start(head)
			sent.Head, sent.HeadSize = own.Head, own.HeadSize
		}
		holds, err := f.content.Holds(&sent, head, f.stat)
		if err != nil {
			return err
		}
		if holds {
			successor, log := t.file, t.file.log
			fo.detach(successor, true)
			successor.wanted, successor.log, successor.firstAt = true, log, t.Target
			t.Head, t.HeadSize, t.Size = sent.Head, sent.HeadSize, t.Offset // the rest was the successor's
			fo.attach(t, f)
			return cursor.ErrChanged
		}
	}
	return nil
}

// markSuperseded finds the files that a later file of their log has replaced.
// A number alone, as in worker.1 and worker.2, is no sign of that.
func (fo *follower) markSuperseded() {
	for _, l := range fo.logs {
		for _, t := range l.tracks {
			f := t.file
			if f == nil || f.path == l.live || f.unread() == 0 || t.superseded {
				continue
			}
			t.superseded = fo.byPath[l.live] != nil && !lineageOf(f.path).dated || slices.ContainsFunc(l.tracks, func(later *track) bool {
				return later.Serial > t.Serial && later.Modified >= t.Modified && lineageOf(f.path).dated
			})
			if t.superseded {
				fo.enqueue(f)
			}
		}
	}
}
