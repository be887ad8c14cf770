package datafile

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/rows"
	"sluice/sinks"
	"sluice/sinks/layout"
)

// converter takes a record as Kafka gave it to its row, and to the key of its file. It is not safe for concurrent use.
type converter struct {
	decoder  *sinks.Decoder
	reader   *rows.Reader // nil where bodies are not parsed
	unparsed rows.Row     // stands in for the reader's
	placer   *layout.Placer
}

func (w *Writer) newConverter() *converter {
	c := &converter{unparsed: rows.Row{Format: w.cfg.Format}, decoder: sinks.NewDecoder(w.cfg.Decode), placer: w.cfg.Layout.NewPlacer()}
	if w.cfg.Rows != nil {
		c.reader = w.cfg.Rows.NewReader()
	}
	return c
}

// convert gets the row by read, which is one of the reader's methods. The row and the key are valid until the next call.
func (c *converter) convert(r *kgo.Record, read func(*rows.Reader, *kgo.Record) (*rows.Row, error)) (row *rows.Row, key []byte, err error) {
	if r, err = c.decoder.Decode(r); err != nil {
		return nil, nil, err
	}
	if c.reader == nil {
		row, c.unparsed.Record = &c.unparsed, r
	} else if row, err = read(c.reader, r); err != nil {
		return nil, nil, err
	}
	key, err = c.placer.PlaceWith(row.Record, row.PathValues)
	return row, key, err
}

// nearestKey returns the key of the file that a dead letter is missing from.
func (c *converter) nearestKey(r *kgo.Record) []byte {
	if decoded, err := c.decoder.Decode(r); err == nil {
		r = decoded
	}
	row := &rows.Row{Record: r}
	if c.reader != nil {
		row, _ = c.reader.Locate(r)
	}
	return c.placer.PlaceNearestWith(row.Record, row.PathValues)
}

// forget drops what the converter still holds of the last record's bytes.
func (c *converter) forget() {
	c.unparsed.Record = nil
	if c.decoder.Forget(); c.reader != nil {
		c.reader.Forget()
	}
}

// Checker says why a record would be a dead letter, or gives a nil reason if it would be stored.
// Its error means that it cannot tell. It stores nothing, and is not safe for concurrent use.
type Checker = func(context.Context, *kgo.Record) (reason, err error)

// NewChecker returns a checker for the writer's files.
func (w *Writer) NewChecker() Checker {
	c := w.newConverter()
	var encoded []byte
	return func(ctx context.Context, r *kgo.Record) (reason, err error) {
		if c.reader != nil {
			if err := c.reader.InspectTable(ctx, r.Topic); err != nil {
				return nil, err
			}
		}
		row, _, reason := c.convert(r, (*rows.Reader).Try)
		for errors.Is(reason, rows.ErrUnprepared) {
			decoded, _ := c.decoder.Decode(r) // as it has just been
			if err := w.cfg.Rows.Fetch(ctx, decoded.Value); err != nil {
				return nil, err
			}
			row, _, reason = c.convert(r, (*rows.Reader).Try)
		}
		if reason == nil {
			encoded, reason = row.Format.Append(encoded[:0], row.Record)
		}
		return reason, nil
	}
}
