package datafile

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/commitlog"
	"sluice/internal/rows"
	"sluice/sinks"
	"sluice/sinks/deadletter"
	"sluice/sinks/format"
	"sluice/sinks/rootdir"
	"sluice/sinks/scratch"
)

const (
	maxFiles = 10_000 // in one transaction

	// leastEarlyRoll is what a transaction must have on the scratch disk to be committed
	// early when that disk fails. With less it is rolled back, since it would flood the destination with tiny files.
	leastEarlyRoll = 1 << 20
)

// transaction implements sinks.Transaction. It takes records here, and commits them in commit.go.
type transaction struct {
	writer    *Writer
	cfg       *Config
	claim     *commitlog.Claim
	group     string
	converter *converter
	preparing *preparation // nil unless one is under way
	area      *scratch.Area

	outputs []*output
	byKey   map[place]*output
	current *output // of the last record
	dead    *output
	deadIn  *deadTally // nil without dead letters
	rescued int64      // rows with a value that fits no column

	topic     string
	partition int32
	openedAt  time.Time // of the first record
	buffered  int64     // capacity of all outputs' rows
	roll      sinks.Roll
	warnings  []sinks.Warning
}

func (t *transaction) Take(records []*kgo.Record) (int, error) {
	if err := t.pollPreparation(); err != nil || !t.hasSpace() {
		return 0, err
	}
	defer t.converter.forget()
	for i, r := range records {
		if t.roll != "" {
			return i, t.spill()
		}
		out, err := t.append(r)
		switch {
		case err == nil:
		case errors.Is(err, rows.ErrUnprepared):
			t.prepare(records[i:])
			return i, t.spill()
		case errors.Is(err, rows.ErrNewSchema):
			t.roll = sinks.RollSchema
			return i, t.spill()
		default:
			out = t.appendDead(r, err)
		}
		if t.openedAt.IsZero() {
			t.openedAt, t.topic, t.partition = time.Now(), r.Topic, r.Partition
		}
		out.count(r.Offset)
		if c := cap(out.rows); c != out.capacity {
			t.buffered += int64(c - out.capacity)
			out.capacity = c
		}
		if out.records == t.cfg.RollCount {
			t.roll = sinks.RollCount
		} else if len(out.rows) >= out.packAt {
			if err := t.pack(out); err != nil {
				return i, err
			}
		}
	}
	return len(records), t.spill()
}

func (t *transaction) hasSpace() bool { return t.preparing == nil && t.area.HasRoom() }

// append adds a record's row to its output. The files of one transaction all have one schema.
func (t *transaction) append(r *kgo.Record) (*output, error) {
	row, key, err := t.converter.convert(r, (*rows.Reader).Read)
	if err != nil {
		if errors.Is(err, rows.ErrNewSchema) && len(t.byKey) == 0 {
			t.converter.reader.Reset()
			return t.append(r)
		}
		return nil, err
	}
	out := t.current
	if out == nil || out.key != string(key) || out.partition != row.Partition {
		if out = t.byKey[place{string(key), row.Partition}]; out == nil {
			out = t.newOutput(place{string(key), row.Partition}, row.NewFile())
			t.byKey[out.place] = out
		}
		t.current = out
	}
	if out.rows, err = row.Format.Append(out.rows, row.Record); err == nil && row.Rescued {
		t.rescued++
	}
	return out, err
}

// appendDead makes a record a dead letter. Only the first of a transaction is logged.
func (t *transaction) appendDead(r *kgo.Record, reason error) *output {
	if t.dead == nil {
		t.dead, t.deadIn = t.newOutput(place{}, plainFile{}), t.writer.newDeadTally()
		t.warn("dead_letter", fmt.Errorf("offset %d is a dead letter in %s/%s; mend the cause, then run `sluice replay`: %w",
			r.Offset, t.cfg.Root, rootdir.DeadFolder, reason))
	}
	t.dead.rows = deadletter.Append(t.dead.rows, t.group, r, reason)
	if t.deadIn.add(r); len(t.deadIn.counts) >= maxFiles {
		t.roll = sinks.RollFiles
	}
	return t.dead
}

func (t *transaction) warn(stage string, err error) {
	t.warnings = append(t.warnings, sinks.Warning{Stage: stage, Err: err})
}

func (t *transaction) newOutput(at place, file format.File) *output {
	out := &output{place: at, file: file}
	out.planNextBlock(t.cfg.RollSize)
	if t.outputs = append(t.outputs, out); len(t.outputs) >= maxFiles {
		t.roll = sinks.RollFiles
	}
	return out
}

// pack moves an output's rows to the scratch disk as one block.
func (t *transaction) pack(out *output) error {
	buf := t.writer.buffers.Get().(*[]byte)
	defer t.writer.buffers.Put(buf)
	block, err := out.pack(buf, t.area)
	if err != nil {
		return err
	}
	extent, err := t.area.Write(block)
	switch {
	case err == nil:
		out.add(extent)
		if out.planNextBlock(t.cfg.RollSize) {
			t.roll = sinks.RollSize
		}
	case t.area.OnDisk() < leastEarlyRoll:
		return err
	default:
		out.tail = append(out.tail, block...)
		t.rollEarly(err)
	}
	return nil
}

func (t *transaction) rollEarly(cause error) {
	t.roll = sinks.RollScratch
	t.warn("scratch", fmt.Errorf("rolled early: %w", cause))
}

var errScratchLimit = errors.New("open files fill the scratch space; raise SLUICE_SCRATCH_LIMIT or add workers for larger files")

// spill keeps the transaction within its share of memory and of the scratch disk.
func (t *transaction) spill() error {
	if t.area.Hold(t.buffered) {
		for _, out := range t.outputs {
			if t.roll == sinks.RollScratch {
				break
			}
			if out.pending > 0 {
				if err := t.pack(out); err != nil {
					return err
				}
			}
			t.buffered -= int64(out.capacity)
			out.rows, out.capacity = nil, 0
		}
		t.area.Hold(t.buffered)
	}
	if t.roll == "" && t.area.ShouldRoll() {
		t.rollEarly(errScratchLimit)
	}
	return nil
}

func (t *transaction) Due(now time.Time) (sinks.Roll, bool, error) {
	err := errors.Join(t.pollPreparation(), t.spill())
	if t.roll == "" && t.cfg.RollInterval > 0 && !t.openedAt.IsZero() && now.Sub(t.openedAt) >= t.cfg.RollInterval {
		t.roll = sinks.RollInterval
	}
	return t.roll, t.roll == "" && t.hasSpace(), err
}

func (t *transaction) Close() {
	if t.preparing != nil {
		_ = t.endPreparation() // the next transaction begins it again
	}
	t.area.Close()
}
