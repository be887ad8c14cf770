package tail

import (
	"cmp"
	"crypto/rand"
	"errors"
	"maps"
	"slices"

	"sluice/bridge/sources/internal/cursor"
)

// identify finds the position of each unknown file: first by inode and content,
// then by name and content, then by content alone. What is left, and is no copy, is a new file.
func (fo *follower) identify(unknown []*file, l *listing) {
	unknown = slices.DeleteFunc(unknown, func(f *file) bool {
		f.wanted = f.wanted || f.role == rotation && !f.predates && f.stat.Modified >= fo.since.UnixNano()
		return f.stat.Size == 0 || f.err != nil && !fo.worthRetrying(f)
	})
	detached := newDetachedIndex(fo.detached)
	unsettled := map[string]bool{} // logs that changed during this scan; their new files wait for the next
	pass := func(step func(*file) error) {
		for _, f := range unknown {
			if f.position != nil || f.err != nil {
				continue
			}
			err := step(f)
			if fo.freeBuffers(f); errors.Is(err, cursor.ErrMoved) || errors.Is(err, cursor.ErrChanged) {
				unsettled[f.live()], fo.scanSoon = true, true
			} else if err != nil && f.wanted {
				fo.handleError(f, err)
			}
		}
	}
	for _, f := range unknown {
		f.err = nil
	}
	if len(fo.detached) > 0 {
		pass(func(f *file) error { return fo.adoptByInode(f, detached.byInode[f.stat.Inode]) })
	}
	unknown = slices.DeleteFunc(unknown, func(f *file) bool { return f.position != nil })
	sortByAge(unknown)
	byName := func(f *file) error { return fo.unlessCopy(f, detached.originalsOf(f), fo.adopt) }
	if len(fo.detached) > 0 {
		pass(byName)
		fo.recognize(unknown, l, unsettled)
	}
	if unseen := fo.findUnseen(l, unknown); len(unseen) > 0 {
		all := map[*file]bool{}
		for _, f := range slices.Concat(unknown, unseen) {
			all[f] = true
		}
		unknown = slices.Collect(maps.Keys(all))
		if sortByAge(unknown); len(fo.detached) > 0 {
			pass(byName)
		}
	}
	if len(fo.detached) > 0 {
		pass(func(f *file) error { return fo.unlessCopy(f, detached.originalsOf(f), fo.adoptShortCopy) })
		pass(func(f *file) error { return fo.adoptRefill(f, detached, unsettled) })
		pass(func(f *file) error { return fo.adoptMoved(f, detached) })
	}
	pass(fo.takeOverHeld) // now, or the half line of the held file would be sent as a whole one
	fo.reportMissing(l, unsettled)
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
		name := parseName(f.path)
		if list[i] = (aged{f, 0, name.number}); f.live() == f.path && !f.gone {
			list[i].live = 1
		}
	}
	slices.SortFunc(list, func(a, b aged) int {
		return cmp.Or(a.live-b.live, cmp.Compare(a.stat.Modified, b.stat.Modified), b.number-a.number, compareNumbered(a.path, b.path))
	})
	places := map[string][]int{} // of each log's rotations
	for i, f := range list {
		if files[i] = f.file; f.live == 0 && (!f.gone || parseName(f.path).dated) {
			places[f.file.live()] = append(places[f.file.live()], i)
		}
	}
	// A compressor may give a file the time of its own work, so there the dates in the names decide.
	for _, at := range places {
		log, packed, allDated := make([]*file, len(at)), false, true
		for i := range at {
			log[i] = files[at[i]]
			packed, allDated = packed || log[i].path != unpacked(log[i].path), allDated && dateOf(log[i].path) != ""
		}
		if packed && allDated {
			slices.SortStableFunc(log, func(a, b *file) int { return compareDates(a.path, b.path) })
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

// begin gives a new file a position of its own, unless it is a copy. With wait, it makes no new position, and only
// takes over one that was attached to the wrong file.
func (fo *follower) begin(f *file, wait bool) error {
	head, err := fo.headOf(f)
	if err != nil || len(f.written(head)) == 0 {
		f.copied = err == nil && f.gzip // an empty gzip file has nothing to send either
		return err
	}
	if err := fo.takeOverHeld(f); f.position != nil || err != nil { // the held file may have got its position in this very scan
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
	if err := fo.reassignPosition(f, head); err != nil || wait {
		return err
	}
	if fo.predatesSource(f, head) {
		f.predates, f.wanted = true, false
		return nil
	}
	start := cursor.Start(head)
	if f.skip > 0 && f.inherited && !f.gzip {
		err = f.content.Seek(&start, f.skip)
	} else if f.skip > 0 {
		err = fo.reader.SkipTo(f.content, &start, head, min(f.skip, f.size()))
	}
	if err != nil {
		return err
	}
	fo.serial++
	start.Path, start.Serial, start.Modified = f.path, fo.serial, f.stat.Modified
	if f.log != "" {
		start.Origin, start.Target = f.log, f.firstAt
	}
	pos := fo.addPosition(rand.Text()[:16], start)
	fo.changed[pos.id] = pos
	for _, earlier := range pos.log.positions {
		if earlier.file != nil && earlier.file.unread() > 0 {
			earlier.readFirstTo = earlier.file.end()
		}
	}
	fo.attach(pos, f)
	fo.noticeShorterCopy(f)
	return nil
}

// reassignPosition corrects a position that was attached to the wrong file. If only a header had been sent of a
// file when it was rotated, the next file of the log begins with the same bytes and is taken for it. When the
// older file f turns up and fits the position too, f gets the position. The result is then ErrChanged, so that the
// newer file is identified again.
func (fo *follower) reassignPosition(f *file, head []byte) error {
	l := fo.logs[f.live()]
	if l == nil || f.path == l.live && !f.gone || f.skip > 0 {
		return nil
	}
	for _, pos := range l.positions {
		if pos.file == nil || pos.origin() != l.live || pos.file.stat.Modified <= f.stat.Modified || compareDates(pos.Path, f.path) < 0 {
			continue
		}
		sent := pos.File
		if int64(sent.HeadSize) > sent.Offset { // that head may be the successor's, and Tail covers all that was sent
			own := cursor.Start(head)
			sent.Head, sent.HeadSize = own.Head, own.HeadSize
		}
		holds, err := f.content.Holds(&sent, head, f.stat)
		if err != nil {
			return err
		}
		if holds {
			successor, log := pos.file, pos.file.log
			fo.detach(successor, true)
			successor.wanted, successor.log, successor.firstAt = true, log, pos.Target
			pos.Head, pos.HeadSize, pos.Size = sent.Head, sent.HeadSize, pos.Offset // the rest was the successor's
			fo.attach(pos, f)
			return cursor.ErrChanged
		}
	}
	return nil
}

// markSuperseded flags the files whose application has gone on to a later file of the log. A number alone, as in
// worker.1 and worker.2, is no sign of that.
func (fo *follower) markSuperseded() {
	for _, l := range fo.logs {
		for _, pos := range l.positions {
			f := pos.file
			if f == nil || f.path == l.live || f.unread() == 0 || pos.superseded {
				continue
			}
			pos.superseded = fo.byPath[l.live] != nil && !parseName(f.path).dated || slices.ContainsFunc(l.positions, func(later *position) bool {
				return later.Serial > pos.Serial && later.Modified >= pos.Modified && parseName(f.path).dated
			})
			if pos.superseded {
				fo.enqueue(f)
			}
		}
	}
}
