// Package maintenance merges and expires the files that a sink's workers have published.
//
// Each change is one transaction in the keeper's commit log, so it happens once and whole, whatever
// crashes, and however many processes try. The package knows nothing of Kafka: its caller
// reads the workers' receipts into an Index, and says when a directory is due.
package maintenance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"sluice/internal/commitlog"
	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
	"sluice/sinks/scratch"
)

const (
	// claimAttempts bounds how often one piece of work begins again because another process has claimed the log.
	claimAttempts = 5

	// claimLifetime is how many commits a claim makes. The next one reads the log afresh, without what has aged.
	claimLifetime = 1000

	// publishGrace is how long a stop waits for a committed change to be published.
	publishGrace = 15 * time.Second

	// mostMoves bounds the files of one transaction, and so the moment for which a directory is short.
	mostMoves = 2000
)

// Config describes one sink's files.
type Config struct {
	Root    *rootdir.Dir
	Layout  *layout.Layout
	Group   string
	Horizon time.Duration // how long the keeper's own receipts name their files

	Merger     *format.Merger
	Scratch    *scratch.Space
	TargetSize int64 // of merged files; those under a quarter of it are merged

	// Keep is how long after its end a directory expires. Zero is never.
	Keep time.Duration

	// Marker, if set, returns the path of a time directory's done marker if the sink wrote one, and else "".
	Marker func(ctx context.Context, dir string) (string, error)

	// Now is this process's clock.
	Now func() time.Time

	// Warn is told of what went wrong and stops nothing.
	Warn func(error)
}

// Maintainer is one process's way into the keeper's log. It is not safe for concurrent use.
type Maintainer struct {
	cfg       Config
	names     *layout.Names
	log       commitlog.Log
	compactor *commitlog.Compactor

	claim   *commitlog.Claim // nil until there is work, and after any error
	changes *ledger.Changes  // all of the log, while the claim holds
	commits int              // under the claim

	damaged map[string]receipt.File // by time directory, the input that stopped its merge
}

// New does not touch the file system.
func New(cfg Config) *Maintainer {
	m := &Maintainer{cfg: cfg, names: cfg.Layout.Names(), log: commitlog.New(cfg.Root, commitlog.OfChanges(cfg.Group)), damaged: map[string]receipt.File{}}
	m.compactor = &commitlog.Compactor{Age: m.age}
	return m
}

// Changes returns what the log holds. Without a claim it reads the log, and fences nobody.
func (m *Maintainer) Changes(ctx context.Context) (*ledger.Changes, error) {
	if m.claim != nil {
		return m.changes, nil
	}
	return ledger.ReadChanges(ctx, m.cfg.Root, m.cfg.Group)
}

// PublishCommitted finishes a change that was committed and not published. If there is none it changes nothing.
func (m *Maintainer) PublishCommitted(ctx context.Context) error {
	head, err := m.log.Head(ctx)
	if head == nil {
		return err
	}
	if manifest, err := m.log.Manifest(ctx, *head); len(manifest) == 0 {
		return err
	}
	m.claim = nil
	return m.claimed(ctx, func() error { return nil })
}

// claimed does some work with the log claimed and read. The work begins again if another
// process claims the log meanwhile, or if a merge has to take fewer files.
func (m *Maintainer) claimed(ctx context.Context, work func() error) (err error) {
	for fenced := 0; fenced < claimAttempts; {
		if err = m.ensureClaim(ctx); err == nil {
			err = work()
		}
		if errors.Is(err, sinks.ErrFenced) {
			fenced++
		} else if !errors.Is(err, errTooLarge) {
			return err
		}
		m.claim = nil
	}
	return fmt.Errorf("another sluice keeps merging or expiring in %s; try again when it has ended: %w", m.cfg.Root, err)
}

func (m *Maintainer) ensureClaim(ctx context.Context) error {
	if m.claim != nil && m.commits < claimLifetime {
		return m.claim.Holds(ctx)
	}
	m.claim = nil
	claim, err := m.log.ClaimOrOpen(ctx, m.compactor)
	if err != nil {
		return err
	}
	// Read after the claim: no earlier owner can add to the log any more.
	changes, err := ledger.ReadChanges(ctx, m.cfg.Root, m.cfg.Group)
	if err != nil {
		return err
	}
	m.claim, m.changes, m.commits = claim, changes, 0
	for _, lost := range claim.Found() {
		for _, output := range changes.Outputs {
			if output.Transaction == lost.From {
				stem, _ := layout.ParseMergedStem(output.Path)
				m.cfg.Warn(LostOutput(m.cfg.Root, rootdir.InputsFolder(path.Dir(output.Path), stem.ID)))
			}
		}
	}
	return nil
}

// LostOutput explains a folder of a merge's inputs that no transaction will delete.
func LostOutput(root *rootdir.Dir, folder string) error {
	return fmt.Errorf("a merge has lost its state or its output, and left its inputs in %s, where jobs do not read them; "+
		"if a merged file with the same id lies beside the folder, delete the folder, and if not move its files back without their leading _", root.URL(folder))
}

// commit is the next transaction. Its receipt has at most one file, which write fills.
func (m *Maintainer) commit(ctx context.Context, r receipt.Receipt, write func(io.Writer) error) (receipt.Receipt, error) {
	head, _ := m.claim.Head()
	r.From, r.To, r.Time = head.Offset, head.Offset+1, m.cfg.Now().UTC()
	// Once the head moves, a stop must wait for the publishing, or the directory would stay short until the next keeper.
	publishing, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	detach := context.AfterFunc(ctx, abort)
	defer func() { detach() }()
	r, err := m.claim.Commit(publishing, commitlog.Transaction{
		Receipt: r,
		Upload:  func(_ context.Context, _ int, put commitlog.Put) error { return put(write) },
		BeforeCommit: func(context.Context) error {
			if !detach() {
				return ctx.Err()
			}
			detach = context.AfterFunc(ctx, func() { time.AfterFunc(publishGrace, abort) })
			return nil
		},
	})
	if err != nil {
		m.claim = nil
		return r, err
	}
	m.commits++
	m.changes.Add(r)
	for _, warning := range m.claim.CleanUp(ctx) {
		m.cfg.Warn(warning.Err)
	}
	return r, nil
}
