package survey

import (
	"fmt"
	"slices"
	"testing"

	"sluice/sinks"
	"sluice/sinks/ledger"
	"sluice/sinks/sinktest"
	"sluice/sinks/storage/localfs"
)

func TestOtherTopicIDsCostOneListingForEachTopic(t *testing.T) {
	s := sinktest.Scene{T: t, FS: localfs.New(localfs.Options{FileMode: 0o644, DirMode: 0o755}), Root: t.TempDir()}
	const topics = 5
	var all []sinks.Partition
	for i := range topics {
		for number := range int32(2) {
			all = append(all, sinks.Partition{Group: "g", Topic: fmt.Sprint("logs-", i), TopicID: sinktest.TopicID, Number: number})
		}
	}
	earlier, unclaimed := all[1], all[2]
	earlier.TopicID, unclaimed.TopicID = sinks.NoTopicID, "lkjihgfedcba9876543210"
	for _, p := range append(all, earlier) {
		s.Must(s.FS.MkdirAll(t.Context(), s.Root+"/"+ledger.ID{Partition: p}.Folder()))
	}

	calls := 0
	counted := sinktest.Faulty{FS: s.FS, Around: func(c sinktest.Call) error {
		calls++
		return c.Do()
	}}
	afresh, once := ledger.NewReader(s.Store(s.FS).Root()), &listedOnce{Reader: ledger.NewReader(s.Store(counted).Root())}
	found := 0
	for _, p := range append(all, earlier, unclaimed) {
		want, err := afresh.OtherTopicIDs(t.Context(), p)
		s.Must(err)
		if got, err := once.OtherTopicIDs(t.Context(), p); err != nil || !slices.Equal(got, want) {
			t.Errorf("%+v has the others %+v (%v), want %+v", p, got, err, want)
		}
		found += len(want)
	}
	if folders := 1 + topics + 1; found != 3 || calls != folders {
		t.Errorf("%d others were found with %d calls, want 3 with one for each of %d folders", found, calls, folders)
	}
}
