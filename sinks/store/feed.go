package store

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"sluice/sinks"
	"sluice/sinks/receipt"
)

// Feed follows what a consumer group publishes, whichever worker does it. It reads each file of receipts once.
type Feed struct {
	store   *Store
	group   string
	cursors map[Trail]*cursor
}

type cursor struct {
	at    sinks.Position // the end of the last receipt that was handed over
	read  []string       // files of receipts
	ended bool           // a replay that is over
}

// NewFeed returns a feed that begins with the oldest receipt.
func (s *Store) NewFeed(group string) *Feed {
	return &Feed{store: s, group: group, cursors: map[Trail]*cursor{}}
}

// Next calls each for every receipt that is new, in order within a trail. After
// an error, the next call goes on where this one stopped.
func (f *Feed) Next(ctx context.Context, each func(Trail, receipt.Receipt)) error {
	trails, err := f.store.Trails(ctx, f.group)
	if err != nil {
		return err
	}
	var unreplayed map[string]bool
	for _, t := range trails {
		if f.cursors[t] == nil {
			f.cursors[t] = &cursor{at: sinks.Position{Epoch: -1}}
		}
		c := f.cursors[t]
		if c.ended {
			continue
		}
		if t.Replay != "" && unreplayed == nil {
			if unreplayed, err = f.store.unreplayed(ctx); err != nil {
				return err
			}
		}
		receipts, err := c.fresh(ctx, f.store, f.store.stateOfTrail(t))
		if err != nil {
			return err
		}
		for _, r := range receipts {
			if r.End().Compare(c.at) > 0 {
				c.at = r.End()
				each(t, r)
			}
		}
		c.ended = t.Replay != "" && !unreplayed[t.Replay]
	}
	return nil
}

// fresh returns what the files hold that have not been read yet.
func (c *cursor) fresh(ctx context.Context, s *Store, st state) (receipts []receipt.Receipt, err error) {
	for range readAttempts {
		var tiers map[tier][]string
		if tiers, err = s.listReceipts(ctx, st); err != nil {
			return nil, err
		}
		all := slices.Concat(tiers[archive], tiers[bundle], tiers[single])
		receipts, err = s.readReceipts(ctx, slices.DeleteFunc(slices.Clone(all), func(p string) bool { return slices.Contains(c.read, p) })...)
		if err == nil {
			c.read = all
		}
		if !errors.Is(err, fs.ErrNotExist) { // else a merge came between listing and reading
			break
		}
	}
	return receipts, err
}
