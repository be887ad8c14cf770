// Package keepertest has a keeper whose rounds a test runs, without workers in Kafka.
package keepertest

import (
	"context"
	"testing"

	"sluice/bridge/internal/keeper"
	"sluice/offsets"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// Keeper owns all of one topic.
type Keeper struct {
	*keeper.Keeper
	t testing.TB
}

// New fills in the configuration's subscription and receipts. The keeper is closed with the test.
func New(t testing.TB, cfg keeper.Config, topic string, root *rootdir.Dir) Keeper {
	cfg.Subscribed = func() offsets.Subscribed { return offsets.Subscribed{Topics: []string{topic}, Known: true} }
	cfg.Owns = func(offsets.Key) bool { return true }
	cfg.NewReceipts = func() keeper.Receipts { return everyLedger{ledger.NewFeed(root, cfg.GroupID)} }
	k := keeper.New(cfg)
	t.Cleanup(k.Close)
	return Keeper{k, t}
}

// Round runs one, and returns all its errors.
func (k Keeper) Round() error { return k.LastRound(k.t.Context()) }

// everyLedger reads them all in each round, since no offset in Kafka says which have moved.
type everyLedger struct{ *ledger.Feed }

func (e everyLedger) NextOf(ctx context.Context, _ map[string][]int32, each func(ledger.ID, receipt.Receipt)) error {
	return e.Next(ctx, each)
}
