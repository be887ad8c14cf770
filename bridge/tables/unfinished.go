package tables

import (
	"context"
	"fmt"
	"time"

	"sluice/bridge/metrics"
	"sluice/internal/maintenance"
	"sluice/sinks/rootdir"
)

// lookTimeout keeps a destination that hangs from delaying the end of a single run.
const lookTimeout = 5 * time.Second

// FinishCommitted publishes a merge or an expiry that was committed and cut short. It is for a sink
// that has no keeper: its settings may have changed since, or a verb may have been killed.
func (s Sink) FinishCommitted(ctx context.Context, m *metrics.Component) {
	look, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	if exists, _ := s.Root.Exists(look, rootdir.KeeperFolder(s.GroupID)); !exists { // the workers report a destination that is away
		return
	}
	if err := s.publishCommitted(ctx, s.newMaintainer(announcer(m))); err != nil && ctx.Err() == nil {
		m.Report(stageMerge, err)
	}
}

func (s Sink) publishCommitted(ctx context.Context, m *maintenance.Maintainer) error {
	if err := m.PublishCommitted(ctx); err != nil {
		return fmt.Errorf("finishing the last merge or expiry in %s: %w", s.Root, err)
	}
	return nil
}
