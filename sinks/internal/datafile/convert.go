package datafile

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/rows"
	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/layout"
)

// converter takes a record as Kafka gave it to its row, and to the key of its file. It is not safe for concurrent use.
type converter struct {
	format  format.Format
	decoder *sinks.Decoder
	reader  *rows.Reader // nil where bodies are not parsed
	placer  *layout.Placer
}

func (w *Writer) newConverter() *converter {
	c := &converter{format: w.cfg.Format, decoder: sinks.NewDecoder(w.cfg.Decode), placer: w.cfg.Layout.NewPlacer()}
	if w.cfg.Rows != nil {
		c.reader = w.cfg.Rows.NewReader()
	}
	return c
}

// convert fills row by read, which is one of the reader's methods. The row and the key are valid until the next call.
func (c *converter) convert(r *kgo.Record, row *rows.Row, read func(*rows.Reader, *kgo.Record) (rows.Row, error)) (key []byte, err error) {
	if r, err = c.decoder.Decode(r); err != nil {
		return nil, err
	}
	if c.reader == nil {
		row.Record, row.Format = r, c.format
	} else if *row, err = read(c.reader, r); err != nil {
		return nil, err
	}
	return c.placer.PlaceWith(row.Record, row.PathValues)
}

// nearestKey returns the key of the file that a dead letter is missing from.
func (c *converter) nearestKey(r *kgo.Record) []byte {
	if decoded, err := c.decoder.Decode(r); err == nil {
		r = decoded
	}
	row := rows.Row{Record: r}
	if c.reader != nil {
		row, _ = c.reader.Locate(r)
	}
	return c.placer.PlaceNearestWith(row.Record, row.PathValues)
}

// forget drops what the converter still holds of the last record's bytes.
func (c *converter) forget() {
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
		var row rows.Row
		_, reason = c.convert(r, &row, (*rows.Reader).Try)
		for errors.Is(reason, rows.ErrUnprepared) {
			decoded, _ := c.decoder.Decode(r) // as it has just been
			if err := w.cfg.Rows.Fetch(ctx, decoded.Value); err != nil {
				return nil, err
			}
			_, reason = c.convert(r, &row, (*rows.Reader).Try)
		}
		if reason == nil {
			encoded, reason = row.Format.Append(encoded[:0], row.Record)
		}
		return reason, nil
	}
}
