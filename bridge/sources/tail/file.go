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
	path    string
	target  string // where path leads, if it is a link or lies behind one
	link    bool   // path itself is the link
	log     string // the live name of its log, where path does not tell
	firstAt string // with log, where that name led when the file had it
	role    role
	stat    cursor.Stat
	extent  cursor.Extent
	content *cursor.Content // nil while closed
	track   *track          // nil until it is known which position is this file's

	generation uint32 // of its inode, when it was last opened

	scan      int       // the last scan that saw it
	keepUntil int       // the scan by which the file that took its name has been compared with it
	changedAt time.Time // when it last grew
	skip      int64     // its size at the start, where the source begins at the end
	inherited bool      // skip is Flume's position instead, which may lie within a line
	first     int64     // its size when it was identified, where a single run ends
	wanted    bool      // it is to be sent, under whatever name
	gone      bool      // it has no name that we can see
	gzip      bool
	copied    bool  // it repeats another file
	vacated   bool  // since it is gone, its name was seen empty or without a file
	original  *file // the file that unpacking has shown it to repeat
	queued    bool  // it is among the follower's turns
	err       error // why it cannot be read
}

// track is one position in Kafka. It stays with the content when rotation
// copies or compresses that into another file.
type track struct {
	id string
	positions.File
	log  *log
	file *file // nil while the content is not found

	savedIn    int64 // the last batch that holds events of it
	safe       int64 // an offset that Kafka has committed, while savedIn is not
	owed       int64 // later files of its log wait until Offset is here
	due        int64 // the watermark waits until Offset is here
	superseded bool  // a later file of its log has been written since
	shrunk     bool  // its file is shorter than Size, and that has been reported
	readFrom   int   // the scan that must come before it is read again

	strayAt   time.Time // when it lost its file
	misses    int       // scans that have not found its content
	soughtIn  int       // the last scan that searched for it
	patientIn int       // the last scan that found its file being refilled
	dropped   bool      // it lost its file while this process ran

	left   positions.File // as it was before the scan leftIn, which found it rotated or in another file
	leftIn int
}

// finished reports whether the file was seen to be deleted, so that it cannot have grown.
func (t *track) finished() bool { return t.Inode == 0 && t.Gone != 0 }

func (t *track) origin() string { return cmp.Or(t.Origin, t.Path) }

// log is the files that have had one name, oldest first. They share a partition.
type log struct {
	live   string
	lane   uint32
	tracks []*track
}

// live returns the name of the file's log.
func (f *file) live() string {
	if f.log != "" {
		return f.log
	}
	return lineageOf(f.path).live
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

// rotated reports whether the writer of a file with a track has gone on to another.
func (f *file) rotated() bool { return f.gone || f.track.superseded || f.track.Origin != "" }

// unread estimates the bytes that wait in the file.
func (f *file) unread() int64 {
	switch t := f.track; {
	case t == nil:
		return 0
	case f.gzip && !t.Done:
		return max(t.Size-t.Offset, f.stat.Size-t.Offset, 1)
	default:
		return max(t.Size-t.Offset, 0)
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
	if f.track != nil && isReused(f.generation, generation) {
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

// trouble deals with an error from a file. Each scan tries the file again.
func (fo *follower) trouble(f *file, err error) {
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
			f.content.Rest()
		}
		if fo.unpacking == f {
			fo.unpacking = nil
		}
	}
}

// observe takes in a file's new size and time.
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

// measure learns how much of an open file is written.
func (fo *follower) measure(f *file) error {
	before := f.extent
	err := fo.reader.Measure(f.content, &f.extent, f.stat)
	if before.Padded && f.extent.Written > before.Written {
		f.changedAt = fo.now
		if !fo.rt.Once {
			fo.lively[f] = struct{}{}
		}
	}
	return err
}

// verify checks that a file still holds its track's content, and if so lets it be read.
func (fo *follower) verify(f *file) {
	f.err = nil
	head, err := fo.headOf(f)
	holds := false
	if err == nil {
		holds, err = f.content.Holds(&f.track.File, head, f.stat)
		fo.rest(f)
	}
	if err == nil && !holds {
		err = cursor.ErrChanged
	}
	if err != nil {
		fo.trouble(f, err)
		return
	}
	cursor.Extend(&f.track.File, f.written(head))
	fo.update(f)
}

func (fo *follower) headOf(f *file) ([]byte, error) {
	if err := fo.open(f); err != nil {
		return nil, err
	}
	if f.track == nil { // it may have been empty when it was opened
		if err := f.content.Sniff(); err != nil {
			return nil, err
		}
		f.gzip = f.content.Gzip()
	}
	if err := fo.measure(f); err != nil {
		return nil, err
	}
	defer fo.rest(f)
	return f.content.Head()
}

// rest frees a gzip file's buffers, unless it is the one being read.
func (fo *follower) rest(f *file) {
	if f.content != nil && f != fo.unpacking {
		f.content.Rest()
	}
}

// update brings a track in line with the file that is known to hold its content.
func (fo *follower) update(f *file) {
	t := f.track
	before := t.File
	if origin := t.origin(); origin != f.path {
		t.Origin = origin
	} else {
		t.Origin = ""
	}
	if t.Origin == "" && !f.gone {
		t.Target = f.target
	}
	if f.log = ""; lineageOf(f.path).live != t.log.live {
		f.log = t.log.live
	}
	if f.gzip {
		t.Done = f.content.Repacks(&t.File, f.stat)
	} else {
		fo.resize(f)
		t.Done = false
	}
	if !f.gone {
		t.Gone = 0
	}
	t.Path, t.Inode, t.Generation, t.Modified = f.path, f.stat.Inode, f.generation, f.stat.Modified
	if t.Origin != "" && (before.Origin == "" || before.Gone != 0 && t.Gone == 0 || before.Path != t.Path && before.Modified != t.Modified) {
		t.left, t.leftIn = before, fo.scans
	}
	if t.File != before {
		fo.changed[t.id] = t
	}
	if f.unread() > 0 {
		fo.enqueue(f)
	}
}

// resize takes a plain file's size into its track.
func (fo *follower) resize(f *file) {
	t := f.track
	if f.extent.Padded && t.Size == f.stat.Size { // a position may count the padding
		t.Size = t.Offset
	}
	shrunk := f.size() < t.Size
	if shrunk && !t.shrunk && t.Inode == f.stat.Inode {
		fo.meters.Notice(cursor.FileTruncated, f.path, fmt.Sprintf("has shrunk from %d to %d bytes, of which %d were sent; it is read on from there", t.Size, f.size(), t.Offset))
		// It may have been copied, emptied and begun with the same header. A scan finds the copy: see reclaim.
		t.readFrom, fo.scanSoon = fo.scans+1, true
	}
	t.Size, t.shrunk = max(t.Size, f.size()), shrunk
}

func (fo *follower) attach(t *track, f *file) {
	t.file, t.misses, f.track, f.wanted, f.copied, f.err = f, 0, t, true, false, nil
	f.first = f.size()
	delete(fo.strays, t.id)
	fo.update(f)
	if t.owed > 0 && f.unread() == 0 {
		t.owed = 0
	}
}

// detach parts a file from its track. With forever, the inode will not hold that content again.
func (fo *follower) detach(f *file, forever bool) {
	t := f.track
	if t == nil {
		return
	}
	t.file, f.track, f.skip, f.wanted = nil, nil, 0, f.role == matched
	f.log, f.extent = "", cursor.Extent{}
	t.strayAt, t.dropped = fo.now, true
	fo.strays[t.id], fo.scanSoon = t, true
	delete(fo.waiting, f)
	if fo.unpacking == f {
		fo.unpacking = nil
	}
	if forever {
		t.Inode, fo.changed[t.id] = 0, t
	}
}

// drop forgets a file that has no name any more.
func (fo *follower) drop(f *file) {
	fo.detach(f, f.stat.Deleted)
	fo.close(f)
	delete(fo.files, f.stat.Key)
	delete(fo.held, f)
	delete(fo.lively, f)
}
