package ledger

import (
	"context"
	"maps"
	"slices"

	"sluice/internal/commitlog"
	"sluice/sinks"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// Feed follows what a consumer group publishes, whichever worker does it. It reads
// each file of receipts once. It is not safe for concurrent use.
type Feed struct {
	reader       reader
	group        string
	cursors      map[ID]*cursor
	unpublished  map[ID]bool // partitions that NextOf found with a transaction committed and still staged
	endedReplays int
}

// cursor is how far the feed has followed one ledger.
type cursor struct {
	files *commitlog.Cursor
	at    sinks.Position // the end of the last receipt that was handed over
	ended bool           // a replay that is over
}

// NewFeed returns a feed that begins with the oldest receipt.
func NewFeed(root *rootdir.Dir, group string) *Feed {
	return &Feed{reader: newReader(root), group: group, cursors: map[ID]*cursor{}, unpublished: map[ID]bool{}}
}

// Next calls each for every receipt that is new, in order within a ledger. After
// an error, the next call goes on where this one stopped.
func (f *Feed) Next(ctx context.Context, each func(ID, receipt.Receipt)) error {
	ids, err := f.reader.List(ctx, f.group)
	if err != nil {
		return err
	}
	return f.read(ctx, ids, each)
}

// NextOf is Next for the replays and for some partitions, given by topic and number. Its cost does not
// grow with the other partitions. One that has a transaction still staged is read by each later call too,
// until that is published.
func (f *Feed) NextOf(ctx context.Context, partitions map[string][]int32, each func(ID, receipt.Receipt)) error {
	ids, err := f.reader.listTopics(ctx, f.group, func(topic string) bool { return len(partitions[topic]) > 0 })
	if err != nil {
		return err
	}
	ids = slices.DeleteFunc(ids, func(id ID) bool {
		return f.unpublished[id] || id.Replay == "" && !slices.Contains(partitions[id.Topic], id.Number)
	})
	ids = slices.AppendSeq(ids, maps.Keys(f.unpublished))

	// The heads come before the receipts, so a transaction that is published in between is not missed.
	unpublished := map[ID]bool{}
	for _, id := range ids {
		if id.Replay != "" {
			continue
		}
		if _, staged, err := f.readHead(ctx, id); err != nil {
			return err
		} else if len(staged) > 0 {
			unpublished[id] = true
		}
	}
	if err := f.read(ctx, ids, each); err != nil {
		return err
	}
	f.unpublished = unpublished
	return nil
}

func (f *Feed) read(ctx context.Context, ids []ID, each func(ID, receipt.Receipt)) (err error) {
	var unreplayed map[string]bool // listed before any replay's receipts, so a replay whose file has moved has written them all
	for _, id := range ids {
		if f.cursors[id] == nil {
			f.cursors[id] = &cursor{files: f.reader.log(id).NewCursor(), at: sinks.Position{Epoch: -1}}
		}
		c := f.cursors[id]
		if c.ended {
			continue
		}
		if id.Replay != "" && unreplayed == nil {
			if unreplayed, err = f.reader.root.DeadFileIDs(ctx); err != nil {
				return err
			}
		}
		receipts, err := c.files.Next(ctx)
		if err != nil {
			return err
		}
		for _, r := range receipts {
			if r.End().Compare(c.at) > 0 {
				c.at = r.End()
				each(id, r)
			}
		}
		if c.ended = id.Replay != "" && !unreplayed[id.Replay]; c.ended {
			f.endedReplays++
		}
	}
	return nil
}

// EndedReplays counts the replays that are over, and whose receipts have all been handed over.
func (f *Feed) EndedReplays() int { return f.endedReplays }

// Replayed reports whether the replay of a file of dead letters is one of those.
func (f *Feed) Replayed(file string) bool {
	return f.ended(OfReplay(f.group, rootdir.DeadFile(file).ID()))
}

func (f *Feed) ended(id ID) bool { return f.cursors[id] != nil && f.cursors[id].ended }

// Heads returns the head of each ledger, but for replays that are over, and the
// manifests of the transactions that are committed and not yet published.
func (f *Feed) Heads(ctx context.Context) (heads map[ID]sinks.Position, staged []receipt.Receipt, err error) {
	ids, err := f.reader.List(ctx, f.group)
	if err != nil {
		return nil, nil, err
	}
	heads = map[ID]sinks.Position{}
	for _, id := range slices.DeleteFunc(ids, f.ended) {
		head, manifest, err := f.readHead(ctx, id)
		if err != nil {
			return nil, nil, err
		} else if head != nil {
			heads[id], staged = head.Position, append(staged, manifest...)
		}
	}
	return heads, staged, nil
}

// readHead returns a ledger's head, or nil, and the manifest of its transaction if that is still staged.
func (f *Feed) readHead(ctx context.Context, id ID) (*commitlog.Head, []receipt.Receipt, error) {
	log := f.reader.log(id)
	head, err := log.Head(ctx)
	if head == nil {
		return nil, nil, err
	}
	manifest, err := log.Manifest(ctx, *head)
	return head, manifest, err
}
