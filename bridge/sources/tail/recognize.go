package tail

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"sluice/bridge/sources/internal/cursor"
	"sluice/offsets/positions"
)

const (
	// substantial is the offset from which both hashes of a position cover bytes of their own.
	substantial = 2 * positions.Window
	// longestHeader is the most bytes with which two logs are expected to begin alike.
	longestHeader = 16 << 10
	// mostCompared is how many files that begin as a content does are read up to its offset.
	mostCompared = 16
)

// candidate is a file that begins as a stray's content does.
type candidate struct {
	sighting
	named bool // its name resembles the log's
	lines int  // in what is known of the content, as far as the head goes
}

// recognize finds the sought strays among files of any name, by their content.
func (fo *follower) recognize(unknown []*file, l *listing, unsettled map[string]bool) {
	bySize := map[int]map[uint64][]*track{} // HeadSize, Head
	oldest := int64(math.MaxInt64)
	// A log's strays are sought together, or one could take the file of another that begins alike.
	postponed := map[*log]bool{}
	for _, t := range fo.strays {
		if t.soughtIn != fo.scans && t.misses == 0 {
			postponed[t.log] = true
		}
	}
	for _, t := range fo.strays {
		if t.soughtIn != fo.scans {
			continue
		}
		if postponed[t.log] {
			unsettled[t.log.live], fo.scanSoon = true, true
		} else if t.HeadSize > 0 {
			if bySize[t.HeadSize] == nil {
				bySize[t.HeadSize] = map[uint64][]*track{}
			}
			bySize[t.HeadSize][t.Head] = append(bySize[t.HeadSize][t.Head], t)
			oldest = min(oldest, wholeSeconds(t.Modified))
		}
	}
	files := l.nearby
	for _, f := range unknown {
		if f.track == nil && !f.gone {
			files = append(files, sighting{path: f.path, stat: f.stat, role: f.role})
		}
	}
	candidates, seen := map[*track][]candidate{}, map[cursor.Key]bool{}
	for _, s := range files {
		if s.stat.Modified < oldest || seen[s.stat.Key] {
			continue
		}
		seen[s.stat.Key] = true
		var head []byte
		inspect(s, func(_ *cursor.Content, first []byte) bool { head = first; return true })
		for size, byHead := range bySize {
			if size > len(head) {
				continue
			}
			for _, t := range byHead[cursor.Start(head[:size]).Head] {
				if c, ok := fo.candidateFor(t, s, head[:size]); ok {
					candidates[t] = append(candidates[t], c)
				}
			}
		}
	}
	// Of contents that begin alike, the one that was read furthest proves the most.
	for _, t := range slices.SortedFunc(maps.Keys(candidates), func(a, b *track) int { return cmp.Or(cmp.Compare(b.Offset, a.Offset), bySerial(a, b)) }) {
		if err := fo.choose(t, candidates[t]); errors.Is(err, cursor.ErrMoved) || errors.Is(err, cursor.ErrChanged) {
			unsettled[t.log.live], fo.scanSoon = true, true
		}
	}
}

// inspect opens a file that is not followed, and asks a question of it. Any error is a no.
func inspect(s sighting, question func(c *cursor.Content, head []byte) bool) bool {
	c, err := cursor.Open(s.path, s.stat.Key)
	if err != nil {
		return false
	}
	defer c.Close()
	if c.Sniff() != nil {
		return false
	}
	head, err := c.Head()
	return err == nil && question(c, head)
}

// holds reports whether a file that need not be followed has the content of pos.
func holds(s sighting, pos *positions.File) bool {
	return inspect(s, func(c *cursor.Content, head []byte) bool {
		yes, _ := c.Holds(pos, head, s.stat)
		return yes
	})
}

func (fo *follower) candidateFor(t *track, s sighting, known []byte) (candidate, bool) {
	c := candidate{sighting: s, lines: bytes.Count(known, []byte("\n"))}
	if s.stat.Modified < wholeSeconds(t.Modified) || s.path == t.log.live || s.path == t.Path {
		return c, false
	}
	c.named = resembles(s.path, t.log.live) || t.Target != "" && resembles(s.path, t.Target)
	if live := fo.byPath[t.log.live]; live != nil && live.target != "" {
		c.named = c.named || resembles(s.path, live.target)
	}
	// Another live log may get the same lines.
	another := s.role != neighbour || filepath.Dir(s.path) == filepath.Dir(t.log.live) && filepath.Ext(s.path) == filepath.Ext(t.log.live) &&
		!strings.ContainsAny(filepath.Base(s.path), digits) && !strings.Contains(filepath.Base(s.path), stemOf(t.log.live))
	return c, c.named || !another
}

// choose attaches a stray to the candidate that is sure to be its file. The less is
// known of a content, the more the name must say: a header alone proves nothing.
func (fo *follower) choose(t *track, candidates []candidate) error {
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool {
		f := fo.files[c.stat.Key]
		return f != nil && f.track != nil
	})
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(before(a.named, b.named), compareStamps(a.path, b.path), cmp.Compare(a.stat.Modified, b.stat.Modified), cmp.Compare(a.path, b.path))
	})
	if len(candidates) > 0 && !fo.isTelling(t, candidates) {
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool {
			// A plain app-2.log may be the log of a second instance.
			rotated := c.path != unpacked(c.path) || lineageOf(c.path).live != c.path || stampOf(filepath.Base(c.path)) != ""
			return !c.named || !rotated || ofAnotherLog(c.path, t.log.live)
		})
	}
	for _, c := range candidates[:min(len(candidates), mostCompared)] {
		if err := fo.adoptAt(t, c.sighting); err != nil && !cursor.IsCorrupt(err) || t.file != nil {
			return err
		}
	}
	return nil
}

// isTelling reports whether what is known of a content is more than a header:
// it is over a line, and neither the log's next file nor a second candidate has it.
func (fo *follower) isTelling(t *track, candidates []candidate) bool {
	if t.Offset > longestHeader {
		return true
	}
	if live := fo.byPath[t.log.live]; candidates[0].lines <= 1 && t.Offset <= positions.Window ||
		live != nil && holds(sighting{path: live.path, stat: live.stat}, &t.File) {
		return false
	}
	holders := map[string]bool{}
	for _, c := range candidates[:min(len(candidates), mostCompared)] {
		if holds(c.sighting, &t.File) {
			holders[unpacked(c.path)] = true
		}
	}
	return len(holders) == 1
}

// ofAnotherLog reports whether path has the name of a log beside live, as app2_1.log.gz has that of app2.log.
func ofAnotherLog(path, live string) bool {
	stem, numbers := "", numbersOf(filepath.Base(path))
	for i, n := range numbers[:len(numbers)-1] {
		if stem += n.text + n.digits; numbers[i+1].digits == "" || len(stem) <= len(stemOf(live)) {
			continue
		}
		glued := strings.TrimRight(n.text, separators) == n.text && n.text == stemOf(live) && len(n.digits) < len("2026")
		if _, exists := statFile(join(filepath.Dir(live), stem+filepath.Ext(live))); exists || glued {
			return true
		}
	}
	return false
}

// before orders true before false.
func before(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// adoptAt attaches a stray to a file, if that holds its content.
func (fo *follower) adoptAt(t *track, s sighting) error {
	fo.sight(s)
	f := fo.files[s.stat.Key]
	log := f.log
	f.log = t.log.live
	err := fo.unlessCopy(f, []*track{t}, fo.adopt)
	if fo.rest(f); f.track == nil {
		f.log = log
	} else if !t.finished() {
		fo.rt.Metrics.Log.Info().Str("file", t.origin()).Str("now", f.path).Msg("found by its content")
	}
	return err
}
