package tables

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"sluice/bridge/config"
	"sluice/internal/maintenance"
)

// MergeOptions say which directories `sluice merge` takes.
type MergeOptions struct {
	// Since and Until choose the directories whose time overlaps theirs. A zero time leaves that side open.
	Since, Until time.Time
	DryRun       bool

	// Directories counts those that are chosen, and may be read meanwhile.
	Directories *atomic.Int64
}

// Takes reports whether a period has ended, and is among those that are chosen.
func (o MergeOptions) Takes(start, end time.Time) bool {
	return !time.Now().Before(end) && end.After(o.Since) && (o.Until.IsZero() || start.Before(o.Until))
}

// Merged is what became, or would become, of one time directory.
type Merged struct {
	Sink      string `json:"sink"`
	Directory string `json:"directory"`
	maintenance.Merged
}

// MergeNow merges the directories that have ended, with their late files. It calls done for each, and one that fails stops no other.
func (s Sink) MergeNow(ctx context.Context, opts MergeOptions, warn func(error), done func(Merged)) (failures error) {
	if _, err := s.Layout.Periods(); err != nil {
		return config.UsageError(fmt.Sprintf("sink %s cannot be merged: %v", s.Name, err))
	}
	m := s.newMaintainer(warn)
	if !opts.DryRun {
		if err := s.publishCommitted(ctx, m); err != nil {
			return err
		}
	}
	index, err := m.ReadIndex(ctx)
	if err != nil {
		return err
	}
	dirs := slices.DeleteFunc(index.Directories(), func(d *maintenance.Directory) bool { return !opts.Takes(d.Start, d.End) })
	estimates, err := m.Estimate(ctx, dirs)
	if err != nil {
		return err
	}
	opts.Directories.Add(int64(len(dirs)))
	for i, d := range dirs {
		result := Merged{s.Name, s.Root.URL(d.Dir), estimates[i]}
		if !opts.DryRun && result.Inputs > 0 {
			if result.Merged, err = m.Merge(ctx, d, func() bool { return true }); err != nil {
				failures = errors.Join(failures, fmt.Errorf("merging %s: %w", result.Directory, err))
			}
		}
		if done(result); ctx.Err() != nil {
			return errors.Join(failures, ctx.Err())
		}
	}
	return failures
}

// Expired is what went, or would go, of one directory, or what came back.
type Expired struct {
	Sink string `json:"sink"`
	maintenance.Expired

	// StillExpired is for an expiry that cannot be undone, since its directory is past KEEP.
	StillExpired bool `json:"still_expired,omitempty"`

	// OfIceberg is for a partition of an Iceberg table, which goes into no trash.
	OfIceberg bool `json:"of_iceberg,omitempty"`
}

// ExpireNow expires what is past KEEP, as the keeper does, and calls done for each directory.
func (s Sink) ExpireNow(ctx context.Context, dryRun bool, warn func(error), done func(Expired)) error {
	m := s.newMaintainer(warn)
	if !dryRun {
		if err := s.publishCommitted(ctx, m); err != nil {
			return err
		}
	}
	index, err := m.ReadIndex(ctx)
	if err != nil {
		return err
	}
	_, err = m.Expire(ctx, index, maintenance.ExpireOptions{DryRun: dryRun, Unregister: s.unregister, Done: func(_ string, e maintenance.Expired) {
		if e.Files+e.Left > 0 {
			done(Expired{Sink: s.Name, Expired: e})
		}
	}})
	return err
}

// UndoExpiry brings back what is in the trash and within KEEP, and registers it again.
func (s Sink) UndoExpiry(ctx context.Context, dryRun bool, warn func(error), done func(Expired)) error {
	opts := maintenance.RestoreOptions{DryRun: dryRun, Done: func(e maintenance.Expired, restored bool) {
		done(Expired{Sink: s.Name, Expired: e, StillExpired: !restored})
	}}
	if s.Catalog != nil {
		opts.Register = func(ctx context.Context, dirs []string) error {
			if err := s.syncTables(ctx, s.byTable(dirs), false, func(Synced) {}); err != nil {
				return fmt.Errorf("the files are back, and `sluice tables sync` registers them once this is mended: %w", err)
			}
			return nil
		}
	}
	return s.newMaintainer(warn).Restore(ctx, opts)
}
