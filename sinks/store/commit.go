package store

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"slices"
	"time"

	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/receipt"
)

// Commit is the transaction's second half: upload, head, publish, receipt.
func (t *transaction) Commit(ctx context.Context, span sinks.Span, last func(context.Context) error) (sinks.Result, error) {
	result, err := t.commit(ctx, span, last)
	if err != nil {
		return sinks.Result{}, fmt.Errorf("storing in %s: %w", t.claim.Destination(), err)
	}
	return result, nil
}

func (t *transaction) commit(ctx context.Context, span sinks.Span, last func(context.Context) error) (sinks.Result, error) {
	c := t.claim
	r := receipt.Receipt{ID: newID(), Span: span}
	// A fenced worker may have staged something since the claim's sweep. As in a
	// claim, what is listed before our rename of the head can never commit after it.
	var err error
	if c.leftovers, err = c.list(ctx, c.state.staging()); err == nil {
		err = fencedIfMissing(t.stage(ctx, &r))
	}
	if err == nil {
		err = last(ctx)
	}
	if err == nil {
		err = c.Holds(ctx)
	}
	if errors.Is(err, sinks.ErrFenced) {
		// The head's rename was never sent, and the new owner may have swept already.
		_ = c.fs.RemoveAll(ctx, c.state.staged(r.ID)) // or else a later claim does it
	}
	if err != nil {
		return sinks.Result{}, err
	}

	if err := c.moveHead(ctx, head{sinks.Position{Epoch: span.Epoch, Offset: span.To}, r.ID}); err != nil {
		return sinks.Result{}, err
	}
	helped, err := c.publish(ctx, r)
	if err == nil && helped {
		err = sinks.ErrFenced // only a later claim moves our files; it also commits the offset
	}
	if err != nil {
		return sinks.Result{}, &sinks.UnpublishedError{Err: err}
	}

	if err := c.sweep(ctx); err != nil {
		t.warn("sweep", fmt.Errorf("deleting what an earlier owner left staged, which will be tried again: %w", err))
	}
	if err := c.tidy(ctx); err != nil {
		t.warn("receipts", fmt.Errorf("merging receipts, which will be tried again: %w", err))
	}
	result := sinks.Result{Records: r.Records, Dead: r.Dead, Files: len(r.Files), Warnings: t.warnings}
	for _, f := range r.Files {
		result.Bytes += f.Size
	}
	return result, nil
}

// stage uploads the files and the manifest, and prepares the destination
// folders, so that a refused path fails before the commit and not after it.
func (t *transaction) stage(ctx context.Context, r *receipt.Receipt) error {
	c := t.claim
	if err := c.makeFit(ctx, c.state.staged(r.ID)); err != nil {
		return err
	}
	outputs := slices.DeleteFunc(slices.Clone(t.outputs), func(o *output) bool { return o.records == 0 })
	r.Files = make([]receipt.File, len(outputs))
	var folders []string
	for i, out := range outputs {
		name := stem(t.topic, t.partition, out.first, out.last, r.ID)
		f := receipt.File{Records: out.records, Dead: out == t.dead}
		if f.Dead {
			f.Path = string(newDeadFile(name, time.Now()))
			r.Dead += out.records
		} else {
			f.Path = t.cfg.Layout.File(out.key, name, t.cfg.Format.Extension())
			r.Records += out.records
		}
		r.Files[i] = f
		folders = append(folders, path.Dir(path.Join(c.root, f.Path)))
	}
	err := eachOf(ctx, len(outputs), func(ctx context.Context, i int) error {
		return t.upload(ctx, outputs[i], c.state.file(r.ID, i), &r.Files[i])
	})
	if err != nil {
		return err
	}
	r.Time, r.DeadIn = time.Now().UTC(), t.deadIn.byTimeDirectory()
	if err := c.writeReceipts(ctx, c.state.manifest(r.ID), *r); err != nil {
		return err
	}
	slices.Sort(folders)
	folders = slices.Compact(folders)
	return eachOf(ctx, len(folders), func(ctx context.Context, i int) error { return c.prepare(ctx, folders[i]) })
}

// upload writes one file, and fills in its size and checksum.
func (t *transaction) upload(ctx context.Context, out *output, to string, f *receipt.File) error {
	c := t.claim
	if err := c.uploads.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.uploads.Release(1)
	buf := c.buffers.Get().(*[]byte)
	defer c.buffers.Put(buf)
	if out.pending > 0 {
		block, err := out.pack(buf)
		if err != nil {
			return err
		}
		out.tail = append(out.tail, block...)
	}
	defer func() { out.rows, out.tail = nil, nil }()
	*buf = slices.Grow((*buf)[:0], format.BlockSize)

	folder, slot := path.Dir(path.Join(c.root, f.Path)), path.Join(c.state.staging(), path.Base(to))
	return c.putFor(ctx, folder, to, slot, func(w io.Writer) error {
		sum := checksummer{w: w}
		err := out.file.Assemble(&sum, &blocks{area: t.area, extents: out.extents, tail: out.tail, buf: (*buf)[:format.BlockSize]})
		f.Size, f.CRC32C = sum.size, sum.crc
		return err
	})
}

// checksummer measures what passes through it.
type checksummer struct {
	w    io.Writer
	size int64
	crc  uint32
}

func (c *checksummer) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.size += int64(n)
	c.crc = crc32.Update(c.crc, crc32.MakeTable(crc32.Castagnoli), p[:n]) // the table is made once
	return n, err
}
