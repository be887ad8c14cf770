package datafile

import (
	"bytes"
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/sinks"
)

// A preparation looks at so many records, or so many bytes of them, after its first.
const (
	aheadRecords = 1000
	aheadBytes   = 256 << 10
)

// preparation runs rows.Mapper.Prepare beside a transaction, whose Take must not wait for a registry or a file system.
type preparation struct {
	cancel context.CancelFunc
	done   chan error
}

// prepare starts a preparation for the first of the records. Until it ends, the transaction takes nothing.
func (t *transaction) prepare(records []*kgo.Record) {
	copies := t.converter.ahead(records)
	ctx, cancel := context.WithCancel(context.Background())
	p := &preparation{cancel, make(chan error, 1)}
	go func() { p.done <- t.cfg.Rows.Prepare(ctx, copies) }()
	t.preparing = p
}

// ahead returns decoded copies of the records that a preparation for the first one looks at.
func (c *converter) ahead(records []*kgo.Record) (copies []*kgo.Record) {
	size := 0
	for _, r := range records[:min(len(records), aheadRecords)] {
		r, err := c.decoder.Decode(r)
		if err != nil || r.Topic != records[0].Topic {
			continue
		}
		if size += len(r.Value); size > aheadBytes && len(copies) > 0 {
			break
		}
		copies = append(copies, &kgo.Record{Topic: r.Topic, Timestamp: r.Timestamp, Value: bytes.Clone(r.Value)})
	}
	return copies
}

// pollPreparation ends a preparation that is done. If that failed, the records before it are
// committed first: the next transaction tries again, and has nothing to lose by the error.
func (t *transaction) pollPreparation() error {
	if t.preparing == nil || len(t.preparing.done) == 0 {
		return nil
	}
	err := t.endPreparation()
	if err != nil && !t.openedAt.IsZero() {
		t.roll = sinks.RollSchema
		return nil
	}
	return err
}

func (t *transaction) endPreparation() error {
	p := t.preparing
	t.preparing = nil
	p.cancel()
	return <-p.done
}
