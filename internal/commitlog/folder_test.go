package commitlog_test

import (
	"slices"
	"testing"

	"sluice/internal/commitlog"
	"sluice/sinks"
	"sluice/sinks/rootdir"
	"sluice/sinks/sinktest"
	"sluice/sinks/storage/localfs"
)

func TestListingTellsPartitionsReplaysAndKeepersApart(t *testing.T) {
	root := rootdir.New(localfs.New(localfs.Options{}), "", t.TempDir())
	partition := func(topic, id string) sinks.Partition {
		return sinks.Partition{Group: "g", Topic: topic, TopicID: id, Number: 7}
	}
	replay, before, keeper := partition("replay", sinktest.TopicID), partition("replay", sinks.NoTopicID), partition("keeper", sinktest.TopicID)
	for _, folder := range []commitlog.Folder{
		commitlog.OfPartition(replay), commitlog.OfPartition(before), commitlog.OfPartition(keeper), commitlog.OfReplay("g", "1"), commitlog.OfKeeper("g", "2"),
	} {
		if _, err := commitlog.New(root, folder).ClaimOrOpen(t.Context(), &commitlog.Compactor{}); err != nil {
			t.Fatal(err)
		}
	}
	found, err := commitlog.List(t.Context(), root, "g", func(string) bool { return true })
	if err != nil || !slices.Equal(found.Partitions, []sinks.Partition{keeper, replay, before}) || !slices.Equal(found.Replays, []string{"1"}) {
		t.Errorf("listed %+v (%v)", found, err)
	}
	ids, err := commitlog.ListTopicIDs(t.Context(), root, "g")
	if err != nil {
		t.Fatal(err)
	}
	if others, err := ids.Others(t.Context(), root, replay); err != nil || !slices.Equal(others, []sinks.Partition{before}) {
		t.Errorf("under other ids: %+v (%v)", others, err)
	}
}
