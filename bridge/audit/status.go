package audit

import (
	"context"
	"fmt"
	"time"

	"sluice/bridge/internal/survey"
	"sluice/bridge/outputs"
	"sluice/bridge/roster"
	"sluice/bridge/tables"
	"sluice/internal/parallel"
	"sluice/offsets"
	"sluice/offsets/positions"
	"sluice/sinks/ledger"
)

// Status is where everything stands.
type Status struct {
	Version     int               `json:"version"`
	Time        time.Time         `json:"time"`
	Partitions  []PartitionStatus `json:"partitions"`
	Sources     []roster.Entry    `json:"sources"`
	Directories []DirectoryStatus `json:"directories"`
	DeadLetters []DeadStatus      `json:"dead_letters"`
	Problems    []string          `json:"problems"` // what could not be read

	Discrepancies []SinkDiscrepancy `json:"discrepancies,omitempty"` // of sinks; a source's are with the source

	Unmatched []string `json:"unmatched,omitempty"` // the sinks and groups whose pattern matches no topic

	Tables []tables.Status `json:"tables,omitempty"`
}

// PartitionStatus is one partition of one sink or group.
type PartitionStatus struct {
	Sink       string    `json:"sink"`
	Topic      string    `json:"topic"`
	Partition  int32     `json:"partition"`
	Owner      string    `json:"owner,omitempty"`  // the worker's address, as Kafka sees it
	Member     string    `json:"member,omitempty"` // its id in the consumer group
	Offset     int64     `json:"offset"`
	End        int64     `json:"end"`
	Lag        int64     `json:"lag_records"`
	LagSeconds float64   `json:"lag_seconds"` // the age of the first record that is not stored
	LastCommit time.Time `json:"last_commit,omitzero"`

	Trouble *offsets.Trouble `json:"trouble,omitempty"` // the last error of its worker, if no commit has followed
}

// DeadStatus is the dead letters of a sink that has some. Its offsets have passed them, and readers do not see them.
type DeadStatus struct {
	Sink string `json:"sink"`
	ledger.DeadLetters
}

// Status reads what it can, and lists the rest as problems. Its error means that Kafka cannot be read.
func (a *Auditor) Status(ctx context.Context) (Status, error) {
	status := Status{
		Version: reportVersion, Time: time.Now().UTC(),
		Partitions: []PartitionStatus{}, Sources: []roster.Entry{}, Directories: []DirectoryStatus{},
		DeadLetters: []DeadStatus{}, Problems: []string{},
	}
	problem := func(subject string, err error) {
		if err != nil {
			status.Problems = append(status.Problems, fmt.Sprintf("%s: %v", subject, err))
		}
	}
	var sources *positions.Snapshot // nil if they cannot be read
	snapshot, err := a.client.Sources(ctx, positions.Stable)
	if err != nil && len(a.outputs) == 0 {
		return status, err
	}
	problem("sources", err)
	if err == nil {
		sources, status.Sources = &snapshot, roster.Entries(snapshot, status.Time)
	}
	for _, o := range a.outputs {
		partitions, err := a.client.Partitions(ctx, o)
		if err != nil {
			return status, err
		}
		if o.Pattern != nil && len(partitions) == 0 {
			status.Unmatched = append(status.Unmatched, o.Name)
		}
		rows := make([]PartitionStatus, len(partitions))
		unread := parallel.Each(ctx, partitions, func(ctx context.Context, i int, p *survey.Partition) error { return rows[i].readLedgers(ctx, o, p) })
		problem("sink "+o.Name, unread)
		problem("sink "+o.Name, a.client.Cluster.Explain(a.readKafka(ctx, o, partitions, rows)))
		problem("sink "+o.Name, a.addTroubles(ctx, o, rows))
		found, err := a.sinkDiscrepancies(ctx, o, rows)
		problem("sink "+o.Name, err)
		status.Discrepancies = append(status.Discrepancies, found...)
		status.Partitions = append(status.Partitions, rows...)
		if unread == nil {
			problem("sink "+o.Name, status.addNoted(ctx, o, partitions))
			problem("sink "+o.Name, status.addDeleted(ctx, a.client, o, survey.TopicsOf(partitions)))
			problem("sink "+o.Name, status.addDirectories(ctx, o, rows, sources))
			problem("sink "+o.Name, status.addDeadLetters(ctx, o))
			problem("sink "+o.Name, status.addTables(ctx, o, survey.TopicsOf(partitions)))
		}
	}
	return status, ctx.Err()
}

// readLedgers sets the time of the last commit. It also moves the partition back to what
// readers see, which is before a transaction that is committed and not yet published.
func (row *PartitionStatus) readLedgers(ctx context.Context, o *outputs.Output, p *survey.Partition) error {
	if err := p.ReadHeads(ctx); err != nil {
		return err
	}
	for _, sink := range o.FileSinks() {
		l, err := sink.Ledgers.Read(ctx, p.Ledger)
		if err != nil {
			return err
		}
		for _, r := range l.Receipts {
			if l.Unpublished != "" && r.ID == l.Unpublished && r.End() == p.At {
				p.At.Offset = r.From
			} else if r.Time.After(row.LastCommit) {
				row.LastCommit = r.Time
			}
		}
	}
	return nil
}

func (a *Auditor) readKafka(ctx context.Context, o *outputs.Output, partitions []*survey.Partition, rows []PartitionStatus) error {
	pending := map[offsets.Key]offsets.Range{}
	for i, p := range partitions {
		row, from := &rows[i], max(p.At.Offset, p.Log.Start)
		row.Sink, row.Topic, row.Partition = o.Name, p.Topic, p.Number
		row.Offset, row.End, row.Lag = p.At.Offset, p.Log.End, max(p.Log.End-from, 0)
		pending[p.Key] = offsets.Range{From: from, To: p.Log.End}
	}
	members, err := a.client.Members(ctx, o.GroupID)
	if err != nil {
		return err
	}
	owners := map[offsets.Key]offsets.Member{}
	for _, m := range members {
		for _, key := range m.Partitions {
			owners[key] = m
		}
	}
	oldest, err := offsets.FirstTimes(ctx, a.client.Options, pending)
	for i, p := range partitions {
		if at, ok := oldest[p.Key]; ok {
			rows[i].LagSeconds = max(time.Since(at), 0).Round(time.Millisecond).Seconds()
		}
		rows[i].Owner, rows[i].Member = owners[p.Key].Host, owners[p.Key].ID
	}
	return err
}

func (s *Status) addDeadLetters(ctx context.Context, o *outputs.Output) error {
	for _, sink := range o.FileSinks() {
		dead, err := ledger.CountDead(ctx, sink.Root, o.GroupID)
		if err != nil {
			return fmt.Errorf("counting dead letters: %w", err)
		}
		if dead.Files > 0 || dead.Uncounted > 0 {
			s.DeadLetters = append(s.DeadLetters, DeadStatus{sink.Name, dead})
		}
	}
	return nil
}

func (s *Status) addTables(ctx context.Context, o *outputs.Output, topics []string) error {
	for _, sink := range o.FileSinks() {
		status := sink.Tables.Status
		if sink.Iceberg != nil {
			status = sink.Iceberg.Status
		} else if sink.Tables.Table == "" {
			continue
		}
		all, err := status(ctx, topics)
		if err != nil {
			return fmt.Errorf("comparing its tables with its receipts: %w", err)
		}
		s.Tables = append(s.Tables, all...)
	}
	return nil
}
