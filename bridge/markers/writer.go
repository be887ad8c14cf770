package markers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/kafka"
	"sluice/bridge/metrics"
	"sluice/offsets"
	"sluice/offsets/positions"
	"sluice/sinks/store"
)

const (
	stage = "markers"

	// settleTime is the longest that sources get to show life again after an outage of Kafka, which silences them all.
	settleTime = time.Minute

	// rosterRefresh is how often the writer learns of new sources while no directory waits for them.
	rosterRefresh = 10 * time.Minute
)

// Config describes the writer of one sink's markers.
type Config struct {
	Settings
	Member       string
	Store        *store.Store
	Kafka        *kafka.Cluster
	GroupID      string
	Topics       []string
	Destinations []string // of every sink that commits for the group
	Metrics      *metrics.Component

	// Owns says whether this worker has a partition. The owner of the first writes the markers.
	// Two that believe so at once do no harm: each has seen for itself that the data is there.
	Owns func(offsets.Key) bool
}

// Writer writes one sink's markers.
type Writer struct {
	Config
	written, late  prometheus.Counter
	waiting, delay prometheus.Gauge

	mu        sync.Mutex // one round at a time
	board     *board     // nil while another worker writes
	client    *kgo.Client
	roster    positions.Follower
	rosterAt  time.Time // when it was last read
	troubleAt time.Time // the latest at which Kafka may have been away
}

// NewWriter does not use the network.
func NewWriter(cfg Config) *Writer {
	m := cfg.Metrics
	m.Stages(stage)
	m.DiscrepancyKinds(positions.DiscrepancyLost)
	return &Writer{
		Config:  cfg,
		written: m.CounterVec("markers_written_total", "Directories that were marked done.", "member").WithLabelValues(cfg.Member),
		late:    m.CounterVec("late_records_total", "Records stored in a directory that was marked done already.", "member").WithLabelValues(cfg.Member),
		waiting: m.GaugeVec("markers_waiting", "Directories past their end and lateness that have no marker yet.", "member").WithLabelValues(cfg.Member),
		delay:   m.GaugeVec("marker_delay_seconds", "How long the oldest of those directories has waited.", "member").WithLabelValues(cfg.Member),
	}
}

// Run writes markers until ctx ends. It reports errors and waits them out.
func (w *Writer) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			w.mu.Lock()
			defer w.mu.Unlock()
			w.resign()
			return
		case <-time.After(w.Interval):
		}
		if err := w.roundInOffice(ctx, true); err != nil && ctx.Err() == nil {
			w.Metrics.Report(stage, err)
		}
	}
}

// Round writes the markers that are due now, if that is this worker's job. It
// ends a single run, which cannot wait for silent sources to return. Run must not have returned.
func (w *Writer) Round(ctx context.Context) error {
	return w.roundInOffice(ctx, false)
}

func (w *Writer) roundInOffice(ctx context.Context, patient bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.Owns(offsets.Key{Topic: slices.Min(w.Topics)}) {
		w.resign()
		return nil
	}
	err := w.takeOffice(ctx)
	if err == nil {
		rules := w.Settings
		if patient && time.Since(w.troubleAt) < min(w.Timeout, settleTime) {
			rules.Timeout = 0
		}
		err = w.round(ctx, rules)
		w.measure()
		if w.board.outdated {
			w.resign()
		}
	}
	if err == nil && patient && time.Since(w.rosterAt) > rosterRefresh {
		_, err = w.sources(ctx, positions.Stable)
	}
	if err != nil {
		return fmt.Errorf("the done markers of %s wait: %w", w.Store.Destination(), err)
	}
	return nil
}

func (w *Writer) takeOffice(ctx context.Context) error {
	if w.board != nil {
		return nil
	}
	b, err := newBoard(w.Settings, w.Store, w.GroupID)
	if err == nil {
		err = w.Store.SweepMarkers(ctx, w.GroupID)
	}
	if err == nil {
		w.client, err = kgo.NewClient(w.Kafka.Options(w.Metrics.Log)...)
	}
	if err == nil {
		w.board, w.troubleAt = b, time.Now() // an outage may be why this worker has started, or has got the partition
	}
	return err
}

func (w *Writer) resign() {
	if w.board != nil {
		w.client.Close()
		w.board, w.client, w.roster = nil, nil, positions.Follower{}
		w.waiting.Set(0)
		w.delay.Set(0)
	}
}

// round keeps to the order that makes a marker true: watermarks, then the
// topics' ends, then the group's offsets, then the heads, then the receipts, then the marker.
func (w *Writer) round(ctx context.Context, rules Settings) error {
	if err := w.board.follow(ctx); err != nil {
		return err
	}
	var failures []error // one directory must not hold up the others
	now := time.Now()
	for _, d := range w.board.directories() {
		if !d.unmarked && w.due(d, now) {
			failures = append(failures, w.settle(ctx, d, false))
		}
	}
	complete, err := w.complete(ctx, rules, now)
	if err != nil {
		w.troubleAt = time.Now()
	} else if complete, err = w.published(ctx, complete); err == nil {
		for _, d := range complete {
			failures = append(failures, w.settle(ctx, d, true))
		}
	}
	return cmp.Or(err, cmp.Or(failures...))
}

// published returns those of the directories for which the sink has published all that it committed, and reads their last receipts.
func (w *Writer) published(ctx context.Context, dirs []*Directory) ([]*Directory, error) {
	if len(dirs) == 0 {
		return nil, nil
	}
	heads, err := w.board.findStaged(ctx)
	if err != nil {
		return nil, err
	}
	alone := len(w.Destinations) == 1
	return slices.DeleteFunc(dirs, func(d *Directory) bool { return d.Staged || alone && !d.cut.reachedBy(heads) }), w.board.follow(ctx)
}

func (w *Writer) due(d *Directory, now time.Time) bool { return !now.Before(d.End.Add(w.Lateness)) }

// complete returns the unmarked directories whose records are all stored.
func (w *Writer) complete(ctx context.Context, rules Settings, now time.Time) ([]*Directory, error) {
	unmarked := slices.DeleteFunc(w.board.directories(), func(d *Directory) bool { return !d.unmarked })
	if err := w.cutOff(ctx, rules, slices.DeleteFunc(slices.Clone(unmarked), func(d *Directory) bool { return d.cut != nil }), now); err != nil {
		return nil, err
	}
	commits, err := offsets.Committed(ctx, kadm.NewClient(w.client), w.GroupID) // also while none waits, to notice an outage
	if err != nil {
		return nil, w.Kafka.Explain(err)
	}
	var complete []*Directory
	for _, d := range unmarked {
		if d.cut == nil {
			continue
		}
		if passed, void := d.cut.judge(commits, w.Destinations); void {
			d.cut = nil
		} else if passed {
			complete = append(complete, d)
		}
	}
	return complete, nil
}

// cutOff gives a cut to those of the directories that no source holds.
func (w *Writer) cutOff(ctx context.Context, rules Settings, dirs []*Directory, now time.Time) error {
	if len(dirs) == 0 {
		return nil
	}
	sources, err := w.sources(ctx, positions.Complete)
	if err != nil {
		return err
	}
	var c *cut
	for _, d := range dirs {
		holders, passedOver := rules.Holders(sources, d.End, now)
		if len(holders) > 0 {
			continue
		}
		if c == nil {
			if c, err = w.newCut(ctx); err != nil {
				return w.Kafka.Explain(err)
			}
		}
		d.cut, d.without = c, passedOver
	}
	return nil
}

func (w *Writer) newCut(ctx context.Context) (c *cut, err error) {
	c = &cut{}
	if c.commits, err = offsets.Committed(ctx, kadm.NewClient(w.client), w.GroupID); err != nil {
		return nil, err
	}
	if c.logs, err = offsets.Logs(ctx, w.client, w.Topics...); err != nil {
		return nil, err
	}
	return c, c.checkWhole(w.Topics)
}

// sources returns those of the sink's topics, also the ones whose records the positions topic has lost.
func (w *Writer) sources(ctx context.Context, freshness positions.Freshness) ([]positions.Known, error) {
	roster, err := w.roster.Read(ctx, w.Kafka.Options(w.Metrics.Log), w.Kafka.PositionsTopic, freshness)
	if err != nil {
		return nil, w.Kafka.Explain(err)
	}
	a, err := readAwaited(ctx, w.Store, w.GroupID)
	if err != nil {
		return nil, err
	}
	lost, changed := a.update(roster, w.Topics, time.Now())
	if changed {
		if err := a.write(ctx, w.Store, w.GroupID); err != nil {
			return nil, err
		}
	}
	if len(lost) > 0 {
		message := fmt.Sprintf("topic %s is gone or has lost the records of %d sources, such as %s. Done markers wait until each has written its record again; "+
			"`sluice status` lists them, and `sluice sources retire` gives one up", w.Kafka.PositionsTopic, len(lost), lost[0])
		w.Metrics.Log.Error().Msg(message)
		w.Metrics.CountDiscrepancy(positions.DiscrepancyLost, message)
	}
	w.rosterAt = time.Now()
	listed, missing := a.split(roster, w.Topics)
	return append(listed, missing...), nil
}

func (w *Writer) measure() {
	var waiting int
	var delay time.Duration
	for _, d := range w.board.open {
		if d.unmarked {
			waiting, delay = waiting+1, max(delay, time.Since(d.End.Add(w.Lateness)))
		}
	}
	w.waiting.Set(float64(waiting))
	w.delay.Set(delay.Seconds())
}
