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
	ended   int // replays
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
		if c.ended = t.Replay != "" && !unreplayed[t.Replay]; c.ended {
			f.ended++
		}
	}
	return nil
}

// EndedReplays counts the replays that are over, and whose receipts have all been handed over.
func (f *Feed) EndedReplays() int { return f.ended }

// Replayed reports whether the replay of a file of dead letters is one of those.
func (f *Feed) Replayed(file string) bool {
	return f.over(Trail{sinks.Partition{Group: f.group}, deadFile(file).id()})
}

func (f *Feed) over(t Trail) bool { return f.cursors[t] != nil && f.cursors[t].ended }

// Heads returns where each trail stands, but for replays that are over, and the
// manifests of the transactions that are committed and not yet published.
func (f *Feed) Heads(ctx context.Context) (heads map[Trail]sinks.Position, staged []receipt.Receipt, err error) {
	trails, err := f.store.Trails(ctx, f.group)
	if err != nil {
		return nil, nil, err
	}
	heads = map[Trail]sinks.Position{}
	for _, t := range slices.DeleteFunc(trails, f.over) {
		st := f.store.stateOfTrail(t)
		h, err := f.store.peekHead(ctx, st)
		if err != nil {
			return nil, nil, err
		} else if h == nil {
			continue
		}
		manifest, err := f.store.readReceipts(ctx, st.manifest(h.id))
		if ignoreMissing(err) != nil {
			return nil, nil, err
		}
		heads[t], staged = h.Position, append(staged, manifest...)
	}
	return heads, staged, nil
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
