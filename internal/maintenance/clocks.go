package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// ErrWrongClock is the warning for clocks that differ by over an hour.
var ErrWrongClock = errors.New("a clock is wrong")

// clocks are this process's time and the file system's.
type clocks struct{ own, stored time.Time }

// earlier is the time that decides what goes, so that one wrong clock deletes nothing.
func (c clocks) earlier() time.Time {
	return slices.MinFunc([]time.Time{c.own, c.stored}, time.Time.Compare)
}

func (m *Maintainer) readClocks(ctx context.Context, dryRun bool) (c clocks, err error) {
	const tolerated = time.Hour
	if dryRun {
		return clocks{m.cfg.Now(), m.cfg.Now()}, nil
	}
	c.stored, err = m.cfg.Root.Now(ctx, m.cfg.Group)
	if c.own = m.cfg.Now(); err == nil && c.own.Sub(c.stored).Abs() > tolerated {
		m.cfg.Warn(fmt.Errorf("%w: this host's clock says %s, and that of %s says %s; data expires by the earlier one, so set the wrong one right",
			ErrWrongClock, c.own.UTC().Format(time.RFC3339), m.cfg.Root, c.stored.UTC().Format(time.RFC3339)))
	}
	return c, err
}

// Cutoff returns the latest end of a directory that is past Keep now.
func (m *Maintainer) Cutoff(ctx context.Context) (time.Time, error) {
	now, err := m.readClocks(ctx, false)
	return now.earlier().Add(-m.cfg.Keep), err
}
