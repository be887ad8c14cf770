package store

import (
	"context"
	"strings"

	"sluice/sinks"
)

// expectingMark takes the place of the first digit of a head's id. No transaction's id has it.
const expectingMark = "x"

// Follow implements sinks.Follower.
func (c *claim) Follow(ctx context.Context, to sinks.Position) error {
	return c.moveHead(ctx, head{to, newID()})
}

func (c *claim) Expect(ctx context.Context, after sinks.Position) error {
	return c.moveHead(ctx, head{after, expectingMark + newID()[len(expectingMark):]})
}

func (c *claim) Expecting() bool { return c.head != nil && strings.HasPrefix(c.head.id, expectingMark) }

// Reach implements sinks.Inspector.
func (s *Store) Reach(ctx context.Context) error {
	_, err := s.fs.Stat(ctx, s.root)
	return ignoreMissing(err)
}

// Peek implements sinks.Inspector.
func (s *Store) Peek(ctx context.Context, p sinks.Partition) (sinks.Position, bool, error) {
	p, err := s.Resolve(ctx, p)
	if err != nil {
		return sinks.Position{}, false, err
	}
	return s.Head(ctx, Trail{Partition: p})
}
