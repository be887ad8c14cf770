package tail

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"sluice/bridge/sources/internal/cursor"
	"sluice/offsets/positions"
)

// file is one inode on this machine. It outlives errors of Kafka, so that its
// descriptor keeps a deleted log readable.
type file struct {
	path     string
	target   string // where path leads, if it is a link or lies behind one
	link     bool   // path itself is the link
	log      string // the live name of its log, if that cannot be derived from path
	firstAt  string // if log is set and is a link, its target when this file was the live one
	role     role
	stat     cursor.Stat
	extent   cursor.Extent
	content  *cursor.Content // nil while closed
	position *position       // nil until it is known which position is this file's

	generation uint32 // of its inode, when it was last opened

	scan         int       // the last scan that saw it
	keepUntil    int       // not dropped before this scan, so that the file that took its name is compared with it
	changedAt    time.Time // when it last grew
	skip         int64     // bytes not to send: with START=end, its size at the first start
	inherited    bool      // skip is Flume's position instead, which may lie within a line
	singleRunEnd int64     // its size when it was identified; a run with --once reads no further
	wanted       bool      // it is to be sent, under whatever name
	gone         bool      // it was deleted, or moved to where no scan finds it
	gzip         bool
	copied       bool  // it repeats another file
	predates     bool  // it is a rotation from before the source's first start, though its time is later
	nameWasFree  bool  // after it was gone, its name was seen unused, or on an empty file
	original     *file // the file that unpacking has shown it to repeat
	queued       bool  // it is among the follower's turns
	err          error // why it cannot be read
}

// position is how far one file's content has been sent, as stored in Kafka, with what this process knows besides.
type position struct {
	id string
	positions.File
	log  *log
	file *file // nil while detached

	lastBatch       int64 // the last batch that holds events of it
	committedOffset int64 // an offset that Kafka has committed, while lastBatch is not
	readFirstTo     int64 // later files of its log wait until Offset is here
	watermarkOffset int64 // the watermark waits until Offset is here
	superseded      bool  // a later file of its log has been written since
	shrunk          bool  // its file is shorter than Size, and that has been reported
	readFrom        int   // the scan that must come before it is read again

	knownSince   time.Time // when it was made, or read from Kafka
	detachedAt   time.Time // when it was detached
	misses       int       // scans that have not found its content
	soughtIn     int       // the last scan that searched for it
	refillingIn  int       // the last scan that found its file being refilled
	detachedHere bool      // it was detached while this process ran, not found so at the start

	beforeRotation positions.File // as it was before the scan rotatedIn, which found it rotated or in another file
	rotatedIn      int
}

// finished reports whether the file was seen to be deleted, so that it cannot have grown.
func (pos *position) finished() bool { return pos.Inode == 0 && pos.Gone != 0 }

// sentTo returns an offset before which all of the file has been sent.
func sentTo(pos *positions.File) int64 {
	offset := pos.Offset
	for _, unsent := range pos.Open.Streams {
		if unsent.To > 0 {
			offset = min(offset, unsent.From)
		}
	}
	return offset
}

func (pos *position) origin() string { return cmp.Or(pos.Origin, pos.Path) }

// log is the files that have had one name, oldest first. They share a partition.
type log struct {
	live      string
	lane      uint32
	positions []*position
	joining
}

// live returns the name of the file's log.
func (f *file) live() string {
	if f.log != "" {
		return f.log
	}
	return parseName(f.path).live
}

// size is the file's size without what is preallocated, as far as that is known.
func (f *file) size() int64 {
	if f.extent.Padded {
		return min(f.extent.Written, f.stat.Size)
	}
	return f.stat.Size
}

// written cuts off the part of a file's head that is only preallocated.
func (f *file) written(head []byte) []byte {
	if f.gzip {
		return head
	}
	return head[:min(int64(len(head)), f.size())]
}

// deleted reports whether the file is open, and has no name anywhere.
func (f *file) deleted() bool {
	if f.content == nil {
		return false
	}
	stat, err := f.content.Stat()
	return err == nil && stat.Deleted
}

// rotated reports whether the application has gone on to another file. The file must have a position.
func (f *file) rotated() bool { return f.gone || f.position.superseded || f.position.Origin != "" }

// unread estimates the bytes that wait in the file.
func (f *file) unread() int64 {
	switch pos := f.position; {
	case pos == nil:
		return 0
	case f.gzip && !pos.Done:
		return max(pos.Size-pos.Offset, f.stat.Size-pos.Offset, 1)
	default:
		return max(pos.Size-pos.Offset, 0)
	}
}

func openFileLimit(configured int) int {
	var limit syscall.Rlimit
	if configured > 0 || syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return max(configured, 2) // a copy is compared with its original
	}
	return int(max(min(limit.Cur/4, 4096), 2))
}

func (fo *follower) open(f *file) error {
	if f.content != nil {
		return nil
	}
	if len(fo.opened) >= fo.maxOpen {
		fo.closeIdle()
	}
	content, err := cursor.Open(f.path, f.stat.Key)
	if err != nil {
		return err
	}
	generation := content.Generation()
	if f.position != nil && isReused(f.generation, generation) {
		content.Close()
		fo.detach(f, true)
		return cursor.ErrChanged
	}
	f.content, f.generation, fo.opened[f] = content, generation, struct{}{}
	if err = content.Sniff(); err != nil {
		fo.close(f)
	}
	f.gzip = content.Gzip()
	return err
}

// isReused reports whether two generations of an inode number are known to be different files.
func isReused(before, now uint32) bool { return before != 0 && now != 0 && before != now }

// closeIdle closes some of the files that can be opened again, the longest idle first.
func (fo *follower) closeIdle() {
	idle := slices.DeleteFunc(slices.Collect(maps.Keys(fo.opened)), func(f *file) bool {
		return f.gone || f == fo.pinned || f == fo.unpacking
	})
	slices.SortFunc(idle, func(a, b *file) int {
		return cmp.Or(cmp.Compare(min(a.unread(), 1), min(b.unread(), 1)), a.changedAt.Compare(b.changedAt))
	})
	for _, f := range idle[:min(len(idle), fo.maxOpen/4+1)] {
		fo.close(f)
	}
}

func (fo *follower) close(f *file) {
	if f.content != nil {
		f.content.Close()
		f.content = nil
		delete(fo.opened, f)
	}
	if fo.unpacking == f {
		fo.unpacking = nil
	}
}

func (fo *follower) closeAll() {
	for f := range fo.opened {
		fo.close(f)
	}
}

// handleError deals with an error from a file. The next scan tries the file again.
func (fo *follower) handleError(f *file, err error) {
	switch {
	case errors.Is(err, cursor.ErrMoved):
		fo.scanSoon = true
	case errors.Is(err, cursor.ErrChanged):
		fo.detach(f, true)
	default:
		// A compressor that is still writing has left the file cut short.
		writing := f.gzip && !fo.rt.Once && fo.now.Sub(f.changedAt) < fo.settings.RotateWait
		if f.err = fmt.Errorf("%s cannot be read: %w; mend that, or list the file in EXCLUDE", f.path, err); !writing {
			fo.rt.Metrics.FailPart(cursor.StageRead, "files", f.err)
		}
		if !f.gone {
			fo.close(f)
		} else if f.content != nil {
			f.content.FreeBuffers()
		}
		if fo.unpacking == f {
			fo.unpacking = nil
		}
	}
}

// observe stores a file's new size and modification time, and reports whether either has changed.
func (fo *follower) observe(f *file, stat cursor.Stat) (changed bool) {
	changed = stat.Size != f.stat.Size || stat.Modified != f.stat.Modified
	if stat.Size < f.stat.Size {
		f.skip = 0
	}
	if f.stat = stat; changed {
		f.changedAt, f.copied = fo.now, false
	}
	return changed
}

// measure finds how much of an open file is written, which is less than its size if it is preallocated.
func (fo *follower) measure(f *file) error {
	before := f.extent
	err := fo.reader.Measure(f.content, &f.extent, f.stat)
	if before.Padded && f.extent.Written > before.Written {
		f.changedAt = fo.now
		if !fo.rt.Once {
			fo.active[f] = struct{}{}
		}
	}
	return err
}

// verify checks that a file still has the content of its position. If so, it is queued for reading, and else
// detached.
func (fo *follower) verify(f *file) {
	f.err = nil
	head, err := fo.headOf(f)
	holds := false
	if err == nil {
		holds, err = f.content.Holds(&f.position.File, head, f.stat)
		fo.freeBuffers(f)
	}
	if err == nil && !holds {
		err = cursor.ErrChanged
	}
	if err != nil {
		fo.handleError(f, err)
		return
	}
	cursor.Extend(&f.position.File, f.written(head))
	fo.update(f)
}

func (fo *follower) headOf(f *file) ([]byte, error) {
	if err := fo.open(f); err != nil {
		return nil, err
	}
	if f.position == nil { // it may have been empty when it was opened
		if err := f.content.Sniff(); err != nil {
			return nil, err
		}
		f.gzip = f.content.Gzip()
	}
	if err := fo.measure(f); err != nil {
		return nil, err
	}
	defer fo.freeBuffers(f)
	return f.content.Head()
}

// freeBuffers frees a gzip file's buffers, unless it is the one being read.
func (fo *follower) freeBuffers(f *file) {
	if f.content != nil && f != fo.unpacking {
		f.content.FreeBuffers()
	}
}

// update copies a file's name, inode, time and size into its position, and queues the file if it has unread bytes.
func (fo *follower) update(f *file) {
	pos := f.position
	before := pos.File
	if origin := pos.origin(); origin != f.path {
		pos.Origin = origin
	} else {
		pos.Origin = ""
	}
	if pos.Origin == "" && !f.gone {
		pos.Target = f.target
	}
	if f.log = ""; parseName(f.path).live != pos.log.live {
		f.log = pos.log.live
	}
	if f.gzip {
		pos.Done = f.content.IsCompressedCopy(&pos.File, f.stat)
	} else {
		fo.resize(f)
		pos.Done = false
	}
	if !f.gone {
		pos.Gone = 0
	}
	pos.Path, pos.Inode, pos.Generation, pos.Modified = f.path, f.stat.Inode, f.generation, f.stat.Modified
	if pos.Origin != "" && (before.Origin == "" || before.Gone != 0 && pos.Gone == 0 || before.Path != pos.Path && before.Modified != pos.Modified) {
		pos.beforeRotation, pos.rotatedIn = before, fo.scans
	}
	if pos.File != before {
		fo.changed[pos.id] = pos
	}
	if f.unread() > 0 {
		fo.enqueue(f)
	}
}

// resize copies a plain file's size into its position, and reports a file that has shrunk.
func (fo *follower) resize(f *file) {
	pos := f.position
	if f.extent.Padded && pos.Size == f.stat.Size { // a position may count the padding
		pos.Size = pos.Offset
	}
	shrunk := f.size() < pos.Size
	if shrunk && !pos.shrunk && pos.Inode == f.stat.Inode {
		fo.meters.Notice(cursor.FileTruncated, f.path, fmt.Sprintf("has shrunk from %d to %d bytes, of which %d were sent; it is read on from there", pos.Size, f.size(), pos.Offset))
		// It may have been copied, emptied and begun with the same header. A scan finds the copy: see reassignPosition.
		pos.readFrom, fo.scanSoon = fo.scans+1, true
	}
	pos.Size, pos.shrunk = max(pos.Size, f.size()), shrunk
}

func (fo *follower) attach(pos *position, f *file) {
	pos.file, pos.misses, f.position, f.wanted, f.copied, f.err = f, 0, pos, true, false, nil
	f.singleRunEnd = f.size()
	delete(fo.detached, pos.id)
	fo.update(f)
	if pos.readFirstTo > 0 && f.unread() == 0 {
		pos.readFirstTo = 0
	}
}

// detach separates a file from its position. With forever, the inode is known to have lost that content for good.
func (fo *follower) detach(f *file, forever bool) {
	pos := f.position
	if pos == nil {
		return
	}
	pos.file, f.position, f.skip, f.wanted = nil, nil, 0, f.role == matched
	f.log, f.extent = "", cursor.Extent{}
	pos.detachedAt, pos.detachedHere = fo.now, true
	fo.detached[pos.id], fo.scanSoon = pos, true
	delete(fo.waiting, f)
	if fo.unpacking == f {
		fo.unpacking = nil
	}
	if forever {
		pos.Inode, fo.changed[pos.id] = 0, pos
	}
}

// drop forgets a file that has no name any more.
func (fo *follower) drop(f *file) {
	fo.detach(f, f.stat.Deleted)
	fo.close(f)
	delete(fo.files, f.stat.Key)
	delete(fo.held, f)
	delete(fo.active, f)
}
