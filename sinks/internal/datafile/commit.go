package datafile

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"sluice/internal/commitlog"
	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

func (t *transaction) Commit(ctx context.Context, span sinks.Span, last func(context.Context) error) (sinks.Result, error) {
	if reader := t.converter.reader; reader != nil && len(t.byKey) > 0 {
		if err := reader.CheckSameTable(); err != nil {
			return sinks.Result{}, err
		}
	}
	outputs := slices.DeleteFunc(slices.Clone(t.outputs), func(o *output) bool { return o.records == 0 })
	r, err := t.claim.Commit(ctx, commitlog.Transaction{
		Receipt:      t.describe(span, outputs),
		Upload:       func(ctx context.Context, i int, put commitlog.Put) error { return t.upload(ctx, outputs[i], put) },
		BeforeCommit: last,
	})
	if err != nil {
		return sinks.Result{}, fmt.Errorf("storing in %s: %w", t.cfg.Root, err)
	}
	result := sinks.Result{Records: r.Records, Dead: r.Dead, Rescued: t.rescued, Files: len(r.Files), Warnings: append(t.warnings, t.claim.CleanUp(ctx)...)}
	for _, f := range r.Files {
		result.Bytes += f.Size
	}
	return result, nil
}

// describe names the outputs' files, and counts their records.
func (t *transaction) describe(span sinks.Span, outputs []*output) receipt.Receipt {
	r := receipt.Receipt{ID: receipt.NewID(), Span: span, DeadIn: t.deadIn.byTimeDirectory()}
	for _, out := range outputs {
		stem := layout.Stem{Lead: t.topic, Partition: t.partition, First: out.first, Last: out.last, ID: r.ID}.Text()
		f := receipt.File{Records: out.records, Dead: out == t.dead}
		if f.Dead {
			f.Path = string(rootdir.NewDeadFile(stem, time.Now()))
			r.Dead += out.records
		} else {
			f.Path = t.cfg.Layout.File(out.start(), stem, t.cfg.Format.Extension())
			r.Records += out.records
		}
		r.Files = append(r.Files, f)
	}
	return r
}

// upload assembles one file from its blocks on the scratch disk and its rows in memory.
func (t *transaction) upload(ctx context.Context, out *output, put commitlog.Put) error {
	w := t.writer
	if err := w.uploads.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.uploads.Release(1)
	buf := w.buffers.Get().(*[]byte)
	defer w.buffers.Put(buf)
	if out.pending > 0 {
		block, err := out.pack(buf, t.area)
		if err != nil {
			return err
		}
		out.tail = append(out.tail, block...)
	}
	defer func() { out.rows, out.tail = nil, nil }()
	*buf = slices.Grow((*buf)[:0], format.BlockSize)
	return put(func(file io.Writer) error {
		return out.file.Assemble(file, &blocks{area: t.area, extents: out.extents, tail: out.tail, buf: (*buf)[:format.BlockSize]})
	})
}
