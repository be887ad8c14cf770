package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/sinks/layout"
	"sluice/sinks/ledger"
)

// Expired is what went of one time directory, or of one folder of dead letters, or what came back.
type Expired struct {
	Directory string    `json:"directory"` // its URL
	End       time.Time `json:"end"`
	Files     int       `json:"files"`
	Bytes     int64     `json:"bytes"`
	Records   int64     `json:"records"`
	Dead      int64     `json:"dead"`

	// Uncounted are those of the Files whose records no receipt counts any more.
	Uncounted int64 `json:"uncounted_files,omitempty"`

	// Left are the files that stay, because they are not known to be the sink's.
	Left int `json:"left_files,omitempty"`
}

// ExpireOptions say how one pass over the sink's directories goes.
type ExpireOptions struct {
	// DryRun changes nothing. It goes by this process's clock alone, since reading the other takes a file.
	DryRun bool

	// Unregister, if set, takes directories out of their table before their files go. After its error they stay.
	Unregister func(ctx context.Context, dirs []string) error

	// Skip, if set, names the time directories that are known to hold nothing of the sink's.
	Skip func(dir string) bool

	// GoOn, if set, is asked after each directory that has expired. If it says no, the pass ends as Paused.
	GoOn func() bool

	// Done is called for each directory that is past Keep, with its path below the root.
	Done func(dir string, e Expired)
}

// Pass is what one pass has found.
type Pass struct {
	// Cutoff is the latest end of a directory that has expired. It is zero if the clocks could not be read.
	Cutoff time.Time

	// Next is the earliest end of a directory that stays, or zero.
	Next time.Time

	Paused bool // some that are past Keep are left for the next pass
}

// Expire moves the files and the dead letters that are past Keep into the trash, and deletes what has lain
// there for a day. The index must have all the files that are in no directory's list. A directory that fails stops no other.
func (m *Maintainer) Expire(ctx context.Context, index *Index, opts ExpireOptions) (pass Pass, err error) {
	now, err := m.readClocks(ctx, opts.DryRun)
	if err != nil {
		return pass, err
	}
	pass.Cutoff = now.earlier().Add(-m.cfg.Keep)
	var due []layout.Period
	err = m.cfg.Root.WalkDirectories(ctx, ".", m.names.Depth(), func(dir string) (descend bool) {
		period, ok := index.periods.PeriodOf(dir + "/")
		switch {
		case !ok:
		case period.End.After(pass.Cutoff):
			if pass.Next.IsZero() || period.End.Before(pass.Next) {
				pass.Next = period.End
			}
		case opts.Skip == nil || !opts.Skip(dir):
			due = append(due, period)
		}
		return !ok
	})
	if err != nil {
		return pass, err
	}
	slices.SortFunc(due, comparePeriods)
	var changes *ledger.Changes
	if len(due) > 0 {
		if changes, err = m.Changes(ctx); err != nil {
			return pass, err
		}
	}
	var failure error
	for _, period := range due {
		done, err := m.expireDirectory(ctx, index, changes, period, now, opts)
		if ctx.Err() != nil {
			return pass, ctx.Err()
		} else if err != nil && failure == nil {
			failure = fmt.Errorf("expiring %s: %w", m.cfg.Root.URL(period.Dir), err)
		}
		if err == nil || done.Files > 0 {
			opts.Done(period.Dir, done)
		}
		if (err != nil || done.Files > 0) && opts.GoOn != nil && !opts.GoOn() {
			pass.Paused = true
			return pass, failure
		}
	}
	return pass, errors.Join(failure, m.expireOutsideDirectories(ctx, now, opts))
}

// ExpireDeadLetters is Expire for a sink whose data files belong to an Iceberg table, which expires them itself.
func (m *Maintainer) ExpireDeadLetters(ctx context.Context, opts ExpireOptions) error {
	now, err := m.readClocks(ctx, opts.DryRun)
	if err != nil {
		return err
	}
	return m.expireOutsideDirectories(ctx, now, opts)
}

// expireOutsideDirectories expires dead letters, and empties the trash.
func (m *Maintainer) expireOutsideDirectories(ctx context.Context, now clocks, opts ExpireOptions) error {
	err := m.expireDeadLetters(ctx, now.earlier().Add(-m.cfg.Keep), now, opts)
	if opts.DryRun {
		return err
	}
	return errors.Join(err, m.emptyTrash(ctx, now.earlier()))
}

// expireDirectory counts what was committed before any error.
func (m *Maintainer) expireDirectory(ctx context.Context, index *Index, changes *ledger.Changes, p layout.Period, now clocks, opts ExpireOptions) (done Expired, err error) {
	done = Expired{Directory: m.cfg.Root.URL(p.Dir), End: p.End}
	found, err := m.findOwn(ctx, index, changes, p)
	if done.Left = found.foreign; err != nil || len(found.files)+len(found.dirs) == 0 {
		return done, err
	} else if opts.DryRun {
		done.add(found.files)
		return done, nil
	}
	err = m.claimed(ctx, func() error {
		// Look again under the claim, which has published whatever another keeper had committed.
		if found, err = m.findOwn(ctx, index, m.changes, p); err == nil && opts.Unregister != nil {
			err = opts.Unregister(ctx, found.dirs)
		}
		if err != nil {
			return err
		}
		return m.moveToTrash(ctx, p.Dir, found.files, now, &done)
	})
	if err != nil {
		return done, err
	}
	for _, dir := range append(found.dirs, p.Dir) {
		m.cfg.Root.RemoveEmpty(ctx, dir, ".")
	}
	if found.fileListFolder != "" {
		m.cfg.Root.RemoveEmpty(ctx, found.fileListFolder, m.fileListsFolder())
	}
	return done, nil
}
