package ledger

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"sluice/internal/commitlog"
	"sluice/sinks/rootdir"
)

// sharedListings lists a consumer group's topic ids for many callers at once. A worker claims all its
// partitions together, and a listing for each would cost the square of the number of topics.
type sharedListings struct {
	running singleflight.Group // by consumer group
	begun   atomic.Int64
}

type listing struct {
	number    int64 // in the order in which they began
	ids       commitlog.TopicIDs
	abandoned bool // by the caller that began it, so its error says nothing to the others
}

// topicIDs returns a listing that began after the call, since the handover between topic ids must not miss
// a folder that was made before. So all who come during one listing share the next.
func (s *sharedListings) topicIDs(ctx context.Context, root *rootdir.Dir, group string) (commitlog.TopicIDs, error) {
	list := func() (any, error) {
		number := s.begun.Add(1)
		ids, err := commitlog.ListTopicIDs(ctx, root, group)
		return listing{number, ids, ctx.Err() != nil}, err
	}
	for before := s.begun.Load(); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case result := <-s.running.DoChan(group, list):
			if l := result.Val.(listing); l.number > before && !l.abandoned {
				return l.ids, result.Err
			}
		}
	}
	return nil, ctx.Err()
}
