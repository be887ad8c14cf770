package datafile

import (
	"context"
	"errors"
	"path"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/rows"
	"sluice/sinks"
	"sluice/sinks/eventtime"
)

// NewPreviewer returns a previewer of the writer's files. rows.Mapper.ForPreview explains fromStored.
func (w *Writer) NewPreviewer(fromStored bool) sinks.Previewer {
	cfg := w.cfg
	if cfg.Rows != nil {
		cfg.Rows = cfg.Rows.ForPreview(fromStored)
	}
	p := previewer{NewWriter(cfg), map[string]*converter{}}
	return p.preview
}

type previewer struct {
	*Writer
	byTopic map[string]*converter
}

func (p previewer) preview(ctx context.Context, records []*kgo.Record) (sinks.Preview, error) {
	r := records[0]
	if p.byTopic[r.Topic] == nil {
		p.byTopic[r.Topic] = p.newConverter()
	}
	for c := p.byTopic[r.Topic]; ctx.Err() == nil; {
		switch row, key, err := c.convert(r, (*rows.Reader).Read); {
		case err == nil:
			return p.describe(c, row, key), nil
		case errors.Is(err, rows.ErrUnprepared):
			if err := p.cfg.Rows.Prepare(ctx, c.ahead(records)); err != nil {
				return sinks.Preview{}, err
			}
		case errors.Is(err, rows.ErrNewSchema):
			c.reader.Reset()
		default:
			return sinks.Preview{Dead: err}, nil
		}
	}
	return sinks.Preview{}, ctx.Err()
}

// describe has the format encode a converted row, which it may still refuse.
func (p previewer) describe(c *converter, row *rows.Row, key []byte) sinks.Preview {
	stored, reason := row.Format.Append(nil, row.Record)
	if reason != nil {
		return sinks.Preview{Dead: reason}
	}
	preview := sinks.Preview{Stored: stored, Directory: p.cfg.Root.URL(path.Dir(place{string(key), row.Partition}.start()))}
	if millis, err := eventtime.Of(row.Record); err == nil {
		preview.Time = time.UnixMilli(millis)
	}
	if c.reader != nil {
		preview.Columns = c.reader.Columns()
	}
	return preview
}
