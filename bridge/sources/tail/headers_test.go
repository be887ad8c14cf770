package tail

import (
	"strings"
	"testing"
	"time"

	"sluice/bridge/sources/internal/cursor"
	. "sluice/bridge/sources/internal/filetest"
)

// longHeader covers both hashes of a position, so content alone cannot tell apart the files that begin with it.
var longHeader = strings.Repeat("#", 1500) + "\n"

const noGenerations = "this file system does not tell the uses of an inode number apart"

// identityOf returns the inode number of a file, and its generation, which some file systems leave at 0.
func (r *rig) identityOf(name string) (uint64, uint32) {
	s, _ := statFile(r.path(name))
	c, err := cursor.Open(s.path, s.stat.Key)
	Must(r.t, err)
	defer c.Close()
	return s.stat.Inode, c.Generation()
}

// reuseInode changes the positions to what they would be had a new file got the inode number of theirs.
func (r *rig) reuseInode(name string) {
	for id, pos := range r.State.Files {
		pos.Inode, _ = r.identityOf(name)
		r.State.Files[id] = pos
	}
}

func TestAnotherLogOnAnOldInodeDoesNotPassByItsHeader(t *testing.T) {
	r := started(t, live, longHeader)
	if _, generation := r.identityOf(live); generation == 0 {
		t.Skip(noGenerations)
	}
	r.close()
	r.write(live, "line 0\n")
	r.rename(live, live+".1")
	r.compress(live + ".1")
	r.write("other.log", longHeader+"foreign\n")
	r.reuseInode("other.log")
	r.run()
	r.expect(longHeader + "line 0\n")
}

func TestLaterArchiveOnAnOldInodeDoesNotPassByItsHeader(t *testing.T) {
	r := started(t, live, longHeader)
	r.close()
	r.write(live, "line 0\n")
	r.rename(live, live+".2")
	r.compress(live + ".2")
	r.write("other.log", longHeader+"foreign\n")
	r.compress("other.log")
	r.reuseInode("other.log.gz")
	for id, pos := range r.State.Files {
		pos.Generation = 0 // as in a position of the first release
		r.State.Files[id] = pos
	}
	r.run()
	r.expect(longHeader + "line 0\n")
}

func TestPlainFileIsNoCopyOfADeletedArchiveThatSharesItsHeader(t *testing.T) {
	t.Parallel()
	r := newRig(t, live+"*", "ROTATE_WAIT=1h")
	r.write(live+".1", longHeader+"line 0\n")
	r.compress(live + ".1")
	r.start()
	r.Drain(time.Second)
	r.remove(live + ".1.gz")
	r.write(live+".1", longHeader+"line 1\n")
	r.Drain(time.Second) // while the deleted archive is still held
	Same(t, r.Bodies(), longHeader+"line 0\n"+longHeader+"line 1\n")
}

func TestShorterRefillWithTheSameHeaderWaitsForItsCopyToBeFound(t *testing.T) {
	r := started(t, live, longHeader)
	r.write(live, Numbered("line", 0, 300))
	r.Pass(time.Second)
	r.write(live+".1", r.read(live))
	r.truncateLive()
	r.write(live, longHeader+"line 300\n")
	r.Fill()
	r.Commit()
	r.expect(longHeader + Numbered("line", 0, 300) + longHeader + "line 300\n")
}

func TestCopyOnTheInodeAndNameOfAClosedFileDoesNotPassByItsHeader(t *testing.T) {
	t.Parallel()
	first, second := longHeader+"line 0\n", longHeader+Numbered("line", 1, 300)
	r := newRig(t, live+"*")
	r.write(live+".1", first)
	r.write(live, second)
	r.start()
	r.Pass(time.Second)
	closed := r.follower.byPath[r.path(live+".1")]
	if closed.generation == 0 {
		t.Skip(noGenerations)
	}
	r.follower.close(closed) // as with more files than may be open
	r.pack(live + ".1")
	r.rename(live+".1.gz", live+".2.gz")
	r.resize(live+".1", 0)
	r.write(live+".1", second)
	closed.generation++ // so that it is a new file on the old inode
	r.truncateLive()
	r.expect(first + second)
	r.reported("")
}

func TestUnreadFileDoesNotTakeTheArchiveOfOneThatWasJustDeleted(t *testing.T) {
	first, second, third := longHeader+"line 0\n", longHeader+"line 1\n", longHeader+Numbered("line", 2, 300)
	archive := numbered("old/app-01-01-2026-%d.log")
	r := started(t, live, first, "ROTATE_WAIT=10m")
	r.rename(live, archive(1))
	r.write(live, second)
	r.Drain(time.Second)
	r.rename(live, archive(2))
	r.write(live, third)
	r.Pass(longWhile)
	r.compress(archive(1))
	r.Pass(longWhile)
	r.write(archive(3), third)
	r.truncateLive()
	r.Fill()
	r.Pass(10 * time.Minute) // one scan lets go of the deleted file, and seeks the truncated one
	r.expect(first + second + third)
	r.reported("")
}
