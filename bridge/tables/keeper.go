package tables

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/bridge/internal/keeper"
	"sluice/bridge/kafka"
	"sluice/bridge/markers"
	"sluice/bridge/metrics"
	"sluice/internal/maintenance"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

// The stages that errors are counted by.
const (
	stageRegister = "register"
	stageMerge    = "merge"
	stageExpire   = "expire"
)

// leastBudget is the time that each kind of work gets in a round, if TABLE_INTERVAL is shorter.
const leastBudget = 10 * time.Second

// Keeper is the state that a sink's steps share.
type Keeper struct {
	sink    Sink
	metrics *metrics.Component
	meters  meters
	markers *markers.Step // nil if nothing waits for complete directories

	maintainer *maintenance.Maintainer
	backlog    *backlog // nil while another worker is the keeper, or if there is no work
	expiry     expiry

	round        keeper.Round
	isDue        bool      // TABLE_INTERVAL has passed before this round
	dueAt        time.Time // when it last had
	mayMerge     func() bool
	failedMerges map[string]bool // by time directory
	unsaved      bool            // the progress has moved since it was written
}

// NewSteps returns the steps of a sink's keeper: registering; merging and marking; expiring. It does not use the network.
func NewSteps(sink Sink, cluster *kafka.Cluster, m *metrics.Component) []keeper.Step {
	k := &Keeper{sink: sink, metrics: m, meters: newMeters(sink, m)}
	steps := []keeper.Step{registerStep{k}}
	if done := sink.Markers; sink.WaitsForSources() {
		done.Finish = k.finish
		done.Exempt = func(dir string, end time.Time) bool {
			return k.backlog != nil && k.backlog.exempt(dir, end)
		}
		k.markers = markers.NewStep(done, cluster, m)
		steps = append(steps, k.markers)
	}
	if sink.Any() {
		steps = append(steps, expireStep{k})
	}
	return steps
}

// budget returns a test of whether some work may go on in this round. Without it, a long backlog of one kind would hold up the others.
func (k *Keeper) budget() func() bool {
	began := time.Now()
	return func() bool { return k.round.Last || time.Since(began) < max(k.sink.TableInterval, leastBudget) }
}

// registerStep comes first. It owns the Keeper's state.
type registerStep struct{ *Keeper }

func (k registerStep) Describe() (stage, heldUp string) {
	if !k.sink.Any() {
		return k.markers.Describe()
	}
	return stageRegister, fmt.Sprintf("the keeper of %s waits", k.sink.Root)
}

func (k registerStep) Start(ctx context.Context, _ *keeper.Feed) (err error) {
	k.maintainer = k.sink.newMaintainer(announcer(k.metrics))
	k.dueAt, k.expiry, k.failedMerges = time.Time{}, expiry{}, map[string]bool{}
	if !k.sink.Any() {
		return nil
	}
	if k.markers == nil { // which does this too
		err = k.sink.Root.RemoveDrafts(ctx, k.sink.GroupID)
	}
	var b *backlog
	if err == nil {
		b, err = newBacklog(ctx, k.sink, k.maintainer)
	}
	if err == nil && k.sink.Keep > 0 {
		b.cutoff, err = k.maintainer.Cutoff(ctx)
	}
	if err == nil {
		k.backlog = b
	}
	return err
}

func (k registerStep) Add(id ledger.ID, r receipt.Receipt) {
	if k.backlog == nil {
		return
	}
	for _, dir := range k.backlog.add(id, r) {
		if period, ok := k.backlog.periodOf(dir); ok && k.sink.Keep > 0 {
			k.expiry.add(period)
		}
	}
}

func (k registerStep) Run(ctx context.Context, round keeper.Round) error {
	k.round, k.mayMerge = round, nil
	if k.isDue = round.Last || time.Since(k.dueAt) >= k.sink.TableInterval; !k.isDue {
		return nil
	}
	k.dueAt = time.Now()
	if err := k.sink.publishCommitted(ctx, k.maintainer); err != nil {
		round.Report(stageMerge, err)
	}
	if k.sink.Table != "" {
		k.registerAll(ctx)
	}
	return nil
}

func (k registerStep) Measure() {
	if k.backlog != nil {
		k.meters.measure(k.backlog.tables, len(k.failedMerges))
	}
}

func (k registerStep) Stop() {
	k.maintainer, k.backlog = nil, nil
	k.meters.reset()
}

// announcer counts and logs a maintainer's warnings.
func announcer(m *metrics.Component) func(error) {
	return func(err error) {
		if errors.Is(err, maintenance.ErrWrongClock) {
			m.Announce(stageExpire, err)
		} else {
			m.Announce(stageMerge, err)
		}
	}
}
