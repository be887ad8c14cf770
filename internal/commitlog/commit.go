package commitlog

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"slices"
	"time"

	"sluice/internal/parallel"
	"sluice/sinks"
	"sluice/sinks/receipt"
	"sluice/sinks/storage"
)

// Transaction is some files, or none, and the range of offsets that they account for.
type Transaction struct {
	// Receipt has a new id, the span, the counts and each file's final path.
	// Commit fills in the files' sizes and checksums, and the time if that is zero.
	Receipt receipt.Receipt

	// Upload calls put once, with the content of the receipt's i-th file. Several calls may run at a time.
	Upload func(ctx context.Context, i int, put Put) error

	// BeforeCommit, if set, runs when all is staged. Its error stops the commit.
	BeforeCommit func(context.Context) error
}

// Put stages a file. If an upload fails, it may call write again, which must then start over.
type Put func(write func(io.Writer) error) error

// Commit stages a transaction, moves the head to its end, and publishes it. It returns the finished receipt.
//
// After an error the claim must not be used. A *sinks.UnpublishedError means that the transaction
// is committed. Any other leaves that open, and the next claim publishes all of it or none.
func (c *Claim) Commit(ctx context.Context, t Transaction) (receipt.Receipt, error) {
	l, r := c.log, &t.Receipt
	// A fenced owner may have staged something since our claim.
	var err error
	if c.abandoned, err = l.root.List(ctx, l.folder.staging()); err == nil {
		err = fencedIfMissing(l.stage(ctx, &t))
	}
	if err == nil && t.BeforeCommit != nil {
		err = t.BeforeCommit(ctx)
	}
	if err == nil {
		err = c.Holds(ctx)
	}
	if errors.Is(err, sinks.ErrFenced) {
		// We never tried to move the head, so this cannot commit. If deleting it fails, the new owner's next commit does so.
		_ = l.fs.RemoveAll(ctx, l.root.Path(l.folder.staged(r.ID)))
	}
	if err != nil {
		return receipt.Receipt{}, err
	}

	if err := c.moveHead(ctx, Head{r.End(), r.ID}); err != nil {
		return receipt.Receipt{}, err
	}
	helped, err := c.publish(ctx, *r)
	if err == nil && helped {
		err = sinks.ErrFenced // only a later claim moves our files
	}
	if err != nil {
		return receipt.Receipt{}, &sinks.UnpublishedError{Err: err}
	}
	return *r, nil
}

// CleanUp follows a commit. It deletes abandoned transactions, and compacts the receipts if that is due.
// Its failures leave the claim usable, and are tried again after a later commit.
func (c *Claim) CleanUp(ctx context.Context) (warnings []sinks.Warning) {
	if err := c.deleteAbandoned(ctx); err != nil {
		warnings = append(warnings, sinks.Warning{Stage: "sweep", Err: fmt.Errorf("deleting what an earlier owner left staged, which will be tried again: %w", err)})
	}
	if err := c.compactIfDue(ctx); err != nil {
		warnings = append(warnings, sinks.Warning{Stage: "receipts", Err: fmt.Errorf("merging receipts, which will be tried again: %w", err)})
	}
	return warnings
}

// stage uploads the files and the manifest. It also makes the destination
// folders, so that a refused path fails before the commit and not after it.
func (l Log) stage(ctx context.Context, t *Transaction) error {
	r := &t.Receipt
	if err := l.root.Vet(ctx, l.folder.staged(r.ID)); err != nil {
		return err
	}
	err := parallel.Each(ctx, r.Files, func(ctx context.Context, i int, _ receipt.File) error {
		return t.Upload(ctx, i, func(write func(io.Writer) error) error {
			return l.stageFile(ctx, l.folder.StagedFile(r.ID, i), &r.Files[i], write)
		})
	})
	if err != nil {
		return err
	}
	if r.Time.IsZero() {
		r.Time = time.Now().UTC()
	}
	if err := l.writeReceipts(ctx, l.folder.manifest(r.ID), *r); err != nil {
		return err
	}
	var folders []string
	for _, f := range r.Files {
		folders = append(folders, path.Dir(f.Path))
	}
	slices.Sort(folders)
	err = parallel.Each(ctx, slices.Compact(folders), func(ctx context.Context, _ int, dir string) error { return l.makeDestination(ctx, dir) })
	if err != nil || r.Change == nil {
		return err
	}
	return l.checkMovable(ctx, r.Change.Moves)
}

// checkMovable fails if a file could not be taken out of its directory.
func (l Log) checkMovable(ctx context.Context, moves []receipt.Move) error {
	checked := map[string]bool{}
	for _, m := range moves {
		if dir := path.Dir(m.From); !checked[dir] {
			checked[dir] = true
			if err := storage.IgnoreMissing(l.fs.Writable(ctx, l.root.Path(dir))); err != nil {
				return &sinks.DirectoryError{URL: l.root.URL(dir), Err: err}
			}
		}
	}
	return nil
}

// stageFile writes one file, and fills in its size and checksum.
func (l Log) stageFile(ctx context.Context, staged string, f *receipt.File, write func(io.Writer) error) error {
	slot := path.Join(l.folder.staging(), path.Base(staged)) // without the transaction's id, so the same in a repeat
	return l.root.Stage(ctx, path.Dir(f.Path), staged, slot, func(w io.Writer) error {
		sum := checksummer{w: w}
		err := write(&sum)
		f.Size, f.CRC32C = sum.size, sum.crc
		return err
	})
}

// makeDestination makes a directory that files will be published in, and fails if they could not be.
func (l Log) makeDestination(ctx context.Context, dir string) error {
	err := l.fs.MkdirAll(ctx, l.root.Path(dir))
	if err == nil {
		err = storage.IgnoreMissing(l.fs.Writable(ctx, l.root.Path(dir))) // publishing makes a missing one again
	}
	if err != nil {
		return &sinks.DirectoryError{URL: l.root.URL(dir), Err: err}
	}
	return nil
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
