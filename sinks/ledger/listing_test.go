package ledger_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"sluice/sinks"
	"sluice/sinks/ledger"
	"sluice/sinks/rootdir"
	"sluice/sinks/sinktest"
	"sluice/sinks/storage"
	"sluice/sinks/storage/localfs"
)

var (
	present = sinks.Partition{Group: "g", Topic: "logs", TopicID: sinktest.TopicID}
	earlier = sinks.Partition{Group: "g", Topic: "logs", TopicID: sinks.NoTopicID}
)

// slowListings returns a reader whose listings, once they are made, each wait for a turn to be answered.
func slowListings(fs storage.FS, root string) (_ ledger.Reader, turn chan struct{}) {
	turn = make(chan struct{})
	return ledger.NewReader(rootdir.New(sinktest.Faulty{FS: fs, Around: func(c sinktest.Call) error {
		err := c.Do()
		if c.Method == "List" {
			<-turn
		}
		return err
	}}, "", root)), turn
}

func TestClaimsShareAListingThatBeganAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, root := localfs.New(localfs.Options{DirMode: 0o755}), t.TempDir()
		reader, turn := slowListings(fs, root)
		var callers sync.WaitGroup
		ask := func(want ...sinks.Partition) {
			callers.Go(func() {
				if got, err := reader.OtherTopicIDs(t.Context(), present); err != nil || !slices.Equal(got, want) {
					t.Errorf("the others are %+v (%v), want %+v", got, err, want)
				}
			})
		}
		ask()
		synctest.Wait()
		if err := fs.MkdirAll(t.Context(), root+"/"+ledger.ID{Partition: earlier}.Folder()); err != nil {
			t.Fatal(err)
		}
		for range 100 {
			ask(earlier)
		}
		for range 2 { // a third listing would wait for ever, which synctest reports
			synctest.Wait()
			turn <- struct{}{}
		}
		callers.Wait()
	})
}

func TestAClaimThatIsStoppedFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, turn := slowListings(localfs.New(localfs.Options{}), t.TempDir())
		ctx, stop := context.WithCancel(t.Context())
		errs := make(chan error)
		for _, ctx := range []context.Context{ctx, t.Context()} {
			go func() {
				_, err := reader.OtherTopicIDs(ctx, present)
				errs <- err
			}()
			synctest.Wait()
		}
		stop()
		if err := <-errs; !errors.Is(err, context.Canceled) {
			t.Errorf("the one that was stopped got %v", err)
		}
		close(turn)
		if err := <-errs; err != nil {
			t.Errorf("the other got %v", err)
		}
	})
}
