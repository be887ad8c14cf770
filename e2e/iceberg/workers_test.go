package iceberg_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"sluice/e2e/harness"
)

// startKeeper starts the only worker, and returns it and its place in the group once the table has its first rows.
func (f *flow) startKeeper() (*harness.Sluice, []string) {
	f.t.Helper()
	f.set("MERGE=true")
	if f.catalog.kind == "hive" {
		f.set("TABLE_LOCK_TIMEOUT=5s")
	}
	keeper := f.start()
	f.produce(20, midnight)
	f.awaitRows()
	return keeper, f.kafka.Members(f.t, f.name)
}

// takeOver starts another worker in the place of one that is dead or frozen, and waits until it has added new rows.
func (f *flow) takeOver(members []string) *harness.Sluice {
	f.t.Helper()
	f.kafka.Evict(f.t, f.name, members)
	next := f.start()
	f.produce(20, midnight.Add(time.Hour))
	f.awaitRows()
	return next
}

// awaitLastCommit waits until the table has not changed for three seconds: merges follow the rows.
func (f *flow) awaitLastCommit() {
	f.t.Helper()
	var location string
	var since time.Time
	harness.Eventually(f.t, func() error {
		if now := f.load().MetadataLocation(); now != location {
			location, since = now, time.Now()
		}
		if time.Since(since) < 3*time.Second {
			return errors.New("the keeper is still committing")
		}
		return nil
	})
}

// In a metastore the dead keeper leaves its lock behind.
func TestAKeeperIsKilledInACommit(t *testing.T) {
	t.Parallel()
	for name, fate := range map[string]harness.Fate{"that never arrives": harness.DropRequest, "that succeeds": harness.DropAnswer} {
		t.Run(name, func(t *testing.T) {
			inEachCatalog(t, func(t *testing.T, f *flow) {
				keeper, members := f.startKeeper()
				killed := f.catalog.atNextCommit(func() harness.Fate {
					keeper.Kill()
					return fate
				})
				f.produce(20, midnight)
				await(t, "the keeper commits", killed)
				f.finish(f.takeOver(members))
			})
		})
	}
}

// The keeper wakes to an answer that is out of date: that its commit has succeeded, or that it may not have.
func TestAKeeperIsFrozenPastTheTimeOutOfItsLock(t *testing.T) {
	t.Parallel()
	for name, fate := range map[string]harness.Fate{"before its commit": harness.DropRequest, "after its commit": harness.Pass} {
		t.Run(name, func(t *testing.T) {
			inEachCatalog(t, func(t *testing.T, f *flow) {
				keeper, members := f.startKeeper()
				frozen := f.catalog.atNextCommit(func() harness.Fate {
					keeper.Freeze()
					return fate
				})
				f.produce(20, midnight)
				await(t, "the keeper commits", frozen)
				next := f.takeOver(members)
				keeper.Thaw()
				harness.Until(t, "both are in the group", func() bool { return len(f.kafka.Members(t, f.name)) == 2 })
				f.produce(20, midnight)
				f.finish(keeper, next)
			})
		})
	}
}

// A REST catalog refuses such a commit. Hive 3 cannot compare and swap, so there the table goes back, and is filled again.
func TestACommitArrivesAfterThoseOfTheNextKeeper(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		keeper, members := f.startKeeper()
		held, release := make(chan struct{}), make(chan struct{})
		sent := f.catalog.atNextCommit(func() harness.Fate {
			keeper.Freeze()
			close(held)
			select {
			case <-release:
			case <-t.Context().Done():
			}
			return harness.Pass
		})
		f.produce(20, midnight)
		await(t, "the keeper commits", held)
		next := f.takeOver(members)
		f.awaitLastCommit() // one that is under way would overwrite the late one, and the table would not be seen to go back
		close(release)
		await(t, "the commit is sent", sent)
		if f.catalog.kind == "hive" {
			next.AwaitLog(t, "gone back")
		}
		keeper.Thaw()
		f.awaitRows()
		f.produce(20, midnight)
		f.finish(keeper, next)
	})
}

func TestTheAnswersToCommitsAreLost(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		keeper, _ := f.startKeeper()
		fates := []harness.Fate{harness.DropAnswer, harness.GatewayTimeout, harness.DropRequest, harness.DropAnswer}
		var commits atomic.Int64
		f.catalog.onCommit.Store(new(func() harness.Fate {
			if i := int(commits.Add(1)) - 1; i < len(fates) {
				return fates[i]
			}
			return harness.Pass
		}))
		for int(commits.Load()) <= len(fates) {
			f.produce(20, midnight)
			f.awaitRows()
		}
		f.finish(keeper)
	})
}

func TestDeliveryGoesOnWhileTheCatalogIsAway(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		keeper, _ := f.startKeeper()
		f.catalog.stop()
		for hour := range 3 {
			f.produce(20, midnight.Add(time.Duration(hour)*time.Hour))
			f.kafka.AwaitNoLag(t, f.name, f.name)
		}
		if numbers, err := f.scan(); len(numbers) != 20 || err != nil {
			t.Errorf("the table has %d rows, want the 20 from before the outage; error: %v", len(numbers), err)
		}
		if status := f.status(); len(status) != 1 || status[0].Error == "" {
			t.Errorf("the status names no error: %+v", status)
		}
		f.catalog.start()
		f.finish(keeper)
	})
}
