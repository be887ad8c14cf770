package iceberg

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/bridge/internal/keeper"
	"sluice/bridge/kafka"
	"sluice/bridge/markers"
	"sluice/bridge/metrics"
	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/maintenance"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

// The stages that errors are counted by.
const (
	stageCommit   = "iceberg"
	stageComplete = "markers"
	stageMerge    = "merge"
	stageExpire   = "expire"
)

// discrepancyLeftOut is a file that could not be added to its table.
const discrepancyLeftOut = "left_out"

// leastProbeTime is what the sources' open transactions get to end in a round, however short TABLE_INTERVAL is.
const leastProbeTime = 3 * time.Second

// step is the keeper's one step for a sink with Iceberg tables.
type step struct {
	sink    *Sink
	kafka   *kafka.Cluster
	metrics *metrics.Component
	meters  meters

	// These are nil while another worker is the keeper.
	backlog    *backlog
	tables     map[catalog.Ref]*keptTable
	completion *markers.Completion
	maintainer *maintenance.Maintainer

	unsaved       bool      // the progress has moved since it was written
	deadExpiredAt time.Time // when dead letters were last expired
}

// keptTable is what the keeper knows of one table.
type keptTable struct {
	*batches.Writer
	ref catalog.Ref

	upToDate, failing bool      // by its last round
	mergeFails        bool      // at the last try
	historyAt         time.Time // when its snapshots were last expired
	complete          time.Time // by the table
}

// NewStep returns the step of a sink's keeper. It does not use the network.
func NewStep(sink *Sink, cluster *kafka.Cluster, m *metrics.Component) keeper.Step {
	m.Stages(stageComplete, stageMerge, stageExpire)
	m.DiscrepancyKinds(discrepancyLeftOut)
	return &step{sink: sink, kafka: cluster, metrics: m, meters: newMeters(sink.Name, m)}
}

func (s *step) Describe() (stage, heldUp string) {
	return stageCommit, fmt.Sprintf("the keeper of %s waits", s.sink.Root)
}

func (s *step) Start(ctx context.Context, _ *keeper.Feed) error {
	if err := s.sink.Root.RemoveDrafts(ctx, s.sink.GroupID); err != nil {
		return err
	}
	b, err := s.sink.newBacklog(ctx)
	if err != nil {
		return err
	}
	s.backlog, s.tables, s.deadExpiredAt = b, map[catalog.Ref]*keptTable{}, time.Time{}
	s.completion = markers.NewCompletion(s.sink.Markers, s.kafka, s.metrics, s.sink.Maintenance.Now)
	s.maintainer = s.sink.newMaintainer(func(err error) { s.metrics.Announce(stageExpire, err) })
	return nil
}

func (s *step) Add(id ledger.ID, r receipt.Receipt) {
	if s.backlog.add(id, r); id.Replay == "" {
		s.keep(s.sink.TableOf(id.Topic)) // that of a topic which is gone still has files to merge and to expire
	}
}

func (s *step) Stop() {
	s.meters.reset(s.tables)
	s.backlog, s.tables, s.completion, s.maintainer = nil, nil, nil, nil
}

func (s *step) Measure() { s.meters.measure(s.tables, s.backlog) }

// keep adds a table to those that the rounds work on.
func (s *step) keep(ref catalog.Ref) {
	if s.tables[ref] == nil {
		w := s.sink.newWriter(ref, func(o batches.Outcome) { s.notePublished(ref, o) }, func(err error) { s.metrics.Announce(stageCommit, err) })
		s.tables[ref] = &keptTable{Writer: w, ref: ref}
	}
}

// Run commits new files first, since rows wait for that. All else gets what is left of the interval.
func (s *step) Run(ctx context.Context, round keeper.Round) error {
	began := time.Now()
	for ref := range s.backlog.byTable {
		s.keep(ref)
	}
	if s.backlog.strangers > 0 {
		s.metrics.Announce(stageCommit, fmt.Errorf("%d files in %s were written before the sink had an Iceberg table, and do not join it", s.backlog.strangers, s.sink.Root))
		s.backlog.strangers = 0
	}
	if round.Last {
		s.probe(ctx, round)
	}
	s.appendAll(ctx, round, s.completion.Through(ctx, round))
	if err := s.saveProgress(ctx); err != nil {
		round.Report(stageCommit, err)
	}
	if !round.Last {
		s.probe(ctx, round)
	}
	s.maintainAll(ctx, round, func() bool { return round.Last || time.Since(began) < s.sink.Tables.TableInterval/2 })
	return nil
}

func (s *step) probe(ctx context.Context, round keeper.Round) {
	if round.KafkaErr != nil { // which the keeper reports
		return
	} else if !round.Last {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(s.sink.Tables.TableInterval/4, leastProbeTime))
		defer cancel()
	}
	if err := s.completion.Probe(ctx, round); err != nil {
		round.Report(stageComplete, fmt.Errorf("the time through which %s is complete stays as it is: %w", s.sink.Tables.Table, err))
	}
}

// appendAll goes through the tables in no fixed order, and stops after a time-out. So one that hangs starves no other.
func (s *step) appendAll(ctx context.Context, round keeper.Round, complete time.Time) {
	for _, t := range s.tables {
		t.upToDate = false
	}
	for _, t := range s.tables {
		began := time.Now()
		t.Forget()
		err := s.backlog.append(ctx, t.ref, t.Writer, complete)
		if errors.Is(err, catalog.ErrNoTable) && len(s.backlog.byTable[t.ref]) == 0 { // its first record creates it
			continue
		} else if errors.Is(err, catalog.ErrNoTable) {
			err = s.sink.vanished(t.ref)
		}
		if err != nil {
			round.Report(stageCommit, fmt.Errorf("table %s is behind, and is caught up once this is mended: %w", t.ref.Name, err))
		} else if t.complete = batches.Complete(t.Table(), s.sink.GroupID); t.failing {
			s.metrics.Log.Info().Str("table", t.ref.Name).Msg("the table is up to date again")
		}
		if t.upToDate, t.failing = err == nil, err != nil; ctx.Err() != nil || t.failing && !round.Last && time.Since(began) >= leastProbeTime {
			return
		}
	}
}

func (s *step) saveProgress(ctx context.Context) error {
	if s.unsaved = s.backlog.advance() || s.unsaved; !s.unsaved {
		return nil
	}
	err := ledger.WriteProgress(ctx, s.sink.Root, s.sink.GroupID, s.backlog.progress)
	s.unsaved = err != nil
	return err
}

func (s *step) notePublished(ref catalog.Ref, o batches.Outcome) {
	s.meters.count(o)
	if len(o.LeftOut) > 0 {
		message := s.sink.leftOutError(ref, o.LeftOut).Error()
		s.metrics.Log.Error().Msg(message)
		s.metrics.CountDiscrepancy(discrepancyLeftOut, message)
	}
	switch log := s.metrics.Log.With().Str("table", ref.Name).Int64("batch", o.Batch).Logger(); {
	case o.MergeInputs > 0:
		log.Info().Int64("inputs", o.MergeInputs).Int64("outputs", o.MergeOutputs).Msg("merged")
	case o.ExpiredFiles > 0:
		log.Info().Int64("files", o.ExpiredFiles).Int64("records", o.ExpiredRecords).Msg("expired; earlier snapshots have these rows until they expire too")
	default:
		log.Debug().Int64("files", o.Files).Int64("records", o.Records).Msg("committed to the table")
	}
}
