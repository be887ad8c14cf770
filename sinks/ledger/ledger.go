// Package ledger reads what a sink has committed: the heads and receipts of its partitions, its replays and its keeper.
// Nothing here changes a file, and all of it may run beside workers.
package ledger

import (
	"context"
	"fmt"

	"sluice/internal/commitlog"
	"sluice/sinks"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// ID names the ledger of a partition, or that of the replay of one file of dead letters.
type ID struct {
	sinks.Partition        // of a replay, only the group
	Replay          string // the id of the transaction whose dead letters are replayed
}

// OfReplay returns the ID of the replay of the dead letters that a transaction wrote.
func OfReplay(group, transaction string) ID { return ID{sinks.Partition{Group: group}, transaction} }

// Name tells a ledger from the others of its consumer group. Done markers store it.
func (id ID) Name() string {
	if id.Replay != "" {
		return "replay/" + id.Replay
	}
	return fmt.Sprintf("%s/%s/%d", id.Topic, id.TopicID, id.Number)
}

// Folder returns the ledger's folder below the root. A keeper stores how far it has come by that.
func (id ID) Folder() string { return string(id.folder()) }

// ReceiptFolder returns the folder, below the root, that holds the ledger's receipts.
func (id ID) ReceiptFolder() string { return id.folder().Receipts() }

func (id ID) folder() commitlog.Folder {
	if id.Replay != "" {
		return commitlog.OfReplay(id.Group, id.Replay)
	}
	return commitlog.OfPartition(id.Partition)
}

// Ledger is all that one partition or one replay has committed.
type Ledger struct {
	ID
	Receipts []receipt.Receipt // in order

	// Unpublished is the id of a transaction among the receipts that was committed
	// and still staged. Its worker, or the next one, publishes it.
	Unpublished string
}

// Files returns the files of one of the ledger's receipts.
func (l Ledger) Files(r receipt.Receipt) []rootdir.File {
	files := make([]rootdir.File, len(r.Files))
	for i, f := range r.Files {
		var staged string
		if r.ID == l.Unpublished {
			staged = l.folder().StagedFile(r.ID, i)
		}
		files[i] = rootdir.Locate(f, staged)
	}
	return files
}

// Receipts reads the ledgers below one root.
type Receipts interface {
	// List returns the ledgers of a consumer group, also for topics that it no longer reads.
	List(ctx context.Context, group string) ([]ID, error)

	// Read returns at least all that was committed before the call. A ledger that does not exist is empty.
	Read(ctx context.Context, id ID) (Ledger, error)
}

// Heads reads how far the ledgers below one root have come, without reading all their receipts.
type Heads interface {
	// Head returns a ledger's head, if it has one.
	Head(ctx context.Context, id ID) (sinks.Position, bool, error)

	// Tip returns a partition's head with its last receipt, if it has a head.
	Tip(ctx context.Context, p sinks.Partition) (sinks.Tip, bool, error)

	// OtherTopicIDs returns the partition under each other topic id that it has a ledger for.
	OtherTopicIDs(ctx context.Context, p sinks.Partition) ([]sinks.Partition, error)
}

// Reader reads both.
type Reader interface {
	Receipts
	Heads
}

// NewReader returns the reader of the ledgers below a root.
func NewReader(root *rootdir.Dir) Reader { return newReader(root) }

type reader struct {
	root     *rootdir.Dir
	listings *sharedListings
}

func newReader(root *rootdir.Dir) reader { return reader{root, new(sharedListings)} }

func (r reader) log(id ID) commitlog.Log { return commitlog.New(r.root, id.folder()) }

func (r reader) List(ctx context.Context, group string) ([]ID, error) {
	return r.listTopics(ctx, group, func(string) bool { return true })
}

// listTopics returns the ledgers of the topics that are wanted, and those of replays.
func (r reader) listTopics(ctx context.Context, group string, wanted func(topic string) bool) (ids []ID, err error) {
	logs, err := commitlog.List(ctx, r.root, group, wanted)
	if err != nil {
		return nil, err
	}
	for _, p := range logs.Partitions {
		ids = append(ids, ID{Partition: p})
	}
	for _, transaction := range logs.Replays {
		ids = append(ids, OfReplay(group, transaction))
	}
	return ids, nil
}

func (r reader) Read(ctx context.Context, id ID) (Ledger, error) {
	receipts, unpublished, err := r.log(id).Committed(ctx)
	return Ledger{id, receipts, unpublished}, err
}

func (r reader) Head(ctx context.Context, id ID) (sinks.Position, bool, error) {
	h, err := r.log(id).Head(ctx)
	if h == nil {
		return sinks.Position{}, false, err
	}
	return h.Position, true, nil
}

func (r reader) Tip(ctx context.Context, p sinks.Partition) (sinks.Tip, bool, error) {
	id := ID{Partition: p}
	head, ok, err := r.Head(ctx, id)
	if !ok {
		return sinks.Tip{}, false, err
	}
	last, err := r.log(id).LastPublished(ctx, head)
	return sinks.Tip{TopicID: p.TopicID, Head: head, Last: last.Span, Time: last.Time}, err == nil, err
}

func (r reader) OtherTopicIDs(ctx context.Context, p sinks.Partition) ([]sinks.Partition, error) {
	ids, err := r.listings.topicIDs(ctx, r.root, p.Group)
	if err != nil {
		return nil, err
	}
	return ids.Others(ctx, r.root, p)
}
