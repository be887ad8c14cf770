package store

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"sluice/sinks"
)

// A partition's state is kept under its topic's id, which changes in two ways: the topic
// is deleted and created again, or an upgrade of Kafka gives an id to a topic that had none.
//
// During that upgrade one worker may see the id while another does not. The first makes the
// new state's folder and then fences the old head. The second fences the old head and then
// looks for that folder. So either the second is fenced, or it finds the folder and moves there too.

func (s *Store) claimPartition(ctx context.Context, p sinks.Partition) (*claim, error) {
	c, err := s.claim(ctx, p.Group, s.stateOf(p))
	if err != nil {
		return nil, err
	}
	c.partition = p
	resolved, err := s.Resolve(ctx, p)
	switch {
	case err != nil:
		return nil, err
	case resolved != p:
		moved, err := s.claimPartition(ctx, resolved)
		if err == nil {
			moved.found = append(moved.found, c.found...)
		}
		return moved, err
	case c.head == nil && p.TopicID != sinks.NoTopicID:
		return c, c.findPredecessor(ctx)
	}
	return c, nil
}

// refuseIfSucceeded is the look for the new state's folder that follows a first head.
func (c *claim) refuseIfSucceeded(ctx context.Context) error {
	resolved, err := c.Resolve(ctx, c.partition)
	if err == nil && resolved != c.partition {
		return sinks.ErrFenced
	}
	return err
}

// Resolve returns a partition with the topic id that its state is kept under. That is
// its own, unless Kafka gives none and an earlier answer of Kafka's has given one.
func (s *Store) Resolve(ctx context.Context, p sinks.Partition) (sinks.Partition, error) {
	if p.TopicID != sinks.NoTopicID {
		return p, nil
	}
	others, err := s.Namesakes(ctx, p)
	if err != nil || len(others) == 0 {
		return p, err
	}
	own, _, err := s.TipOf(ctx, p)
	if err != nil {
		return p, err
	}
	var tips []sinks.Tip
	for _, other := range others {
		switch tip, headed, err := s.TipOf(ctx, other); {
		case err != nil:
			return p, err
		case !headed: // its first head is being made
			return other, nil
		case !tip.Time.Before(own.Time) || tip.Head.Compare(own.Head) >= 0:
			tips = append(tips, tip)
		}
	}
	if len(tips) > 0 {
		p.TopicID = sinks.MergeTips(tips).TopicID
	}
	return p, nil
}

// Namesakes returns the partition under each other topic id that it has state for.
func (s *Store) Namesakes(ctx context.Context, p sinks.Partition) (others []sinks.Partition, err error) {
	folders, err := s.list(ctx, s.groupFolder(p.Group))
	for _, folder := range folders {
		other := p
		var named bool
		if other.TopicID, named = strings.CutPrefix(folder.Name, "_"+p.Topic+"-"); !named || len(other.TopicID) != topicIDLength || other == p {
			continue
		}
		if _, err := s.fs.Stat(ctx, string(s.stateOf(other))); err == nil {
			others = append(others, other)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return others, err
}

// LastNamesake returns the tip of the namesake that was stored last. It changes nothing.
func (s *Store) LastNamesake(ctx context.Context, p sinks.Partition) (sinks.Tip, bool, error) {
	others, err := s.Namesakes(ctx, p)
	var tips []sinks.Tip
	for _, other := range others {
		if tip, headed, err := s.TipOf(ctx, other); err != nil {
			return tip, false, err
		} else if headed {
			tips = append(tips, tip)
		}
	}
	if len(tips) == 0 {
		return sinks.Tip{}, false, err
	}
	return sinks.MergeTips(tips), true, nil
}

func (c *claim) Predecessor() (sinks.Tip, bool) {
	if c.predecessor == nil {
		return sinks.Tip{}, false
	}
	return *c.predecessor, true
}

// findPredecessor publishes what was committed under the partition's last topic id, and reads how far that is.
func (c *claim) findPredecessor(ctx context.Context) error {
	if err := c.fs.MkdirAll(ctx, string(c.state)); err != nil {
		return err
	}
	tip, ok, err := c.LastNamesake(ctx, c.partition)
	if !ok {
		return err
	}
	before := c.partition
	before.TopicID = tip.TopicID
	if before.TopicID == sinks.NoTopicID {
		err = c.fenceFor(ctx, before)
	} else {
		err = c.finishDeleted(ctx, before)
	}
	if err == nil {
		tip, _, err = c.TipOf(ctx, before)
	}
	c.predecessor = &tip
	return err
}

// fenceFor ends the time without a topic id.
func (c *claim) fenceFor(ctx context.Context, before sinks.Partition) error {
	old, err := c.claim(ctx, c.group, c.stateOf(before))
	if err == nil {
		c.found = append(c.found, old.found...)
	}
	return err
}

// finishDeleted publishes what a deleted topic's partition has committed. The first partition
// does so for all, since the new topic may have fewer. It fences none: a worker may still be
// committing the last records that it took, which exist nowhere else.
func (c *claim) finishDeleted(ctx context.Context, before sinks.Partition) error {
	folders, err := c.list(ctx, path.Dir(string(c.stateOf(before))))
	for _, folder := range folders {
		number, bad := strconv.ParseInt(strings.TrimPrefix(folder.Name, "_"), 10, 32)
		if bad != nil || !slices.Contains([]int32{0, int32(number)}, c.partition.Number) {
			continue
		}
		before.Number = int32(number)
		old := &claim{Store: c.Store, group: c.group, state: c.stateOf(before)}
		if old.head, err = c.peekHead(ctx, old.state); old.head != nil {
			err = old.finish(ctx)
		}
		if err != nil {
			return err
		}
	}
	return err
}
