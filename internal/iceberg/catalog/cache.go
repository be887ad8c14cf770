package catalog

import (
	"crypto/sha256"
	"sync"
)

// maxCached bounds the JSON of the tables that one catalog keeps parsed.
const maxCached = 16 << 20

// cache keeps the last state of each table, so that one that has not changed is not parsed again.
type cache struct {
	mu     sync.Mutex
	states map[Ref]state
	size   int
}

// state is a table, with the length and the digest of the JSON that it was read from.
type state struct {
	*Table
	size   int
	digest [sha256.Size]byte
}

func stateOf(t *Table, text []byte) state { return state{t, len(text), sha256.Sum256(text)} }

// get returns a table's state if it is that of the given metadata file.
func (c *cache) get(ref Ref, file string) (state, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, found := c.states[ref]
	return s, found && s.MetadataFile == file
}

// put keeps a state, and drops others at random to make room. So a round over more tables than fit still finds some.
func (c *cache) put(s state) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.states == nil {
		c.states = map[Ref]state{}
	}
	c.size += s.size - c.states[s.Ref].size
	delete(c.states, s.Ref)
	for ref, other := range c.states {
		if c.size <= maxCached {
			break
		}
		c.size -= other.size
		delete(c.states, ref)
	}
	c.states[s.Ref] = s
}
