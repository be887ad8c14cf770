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
		t.Skip("this file system does not tell the uses of an inode number apart")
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
