package runner_test

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestIdlePartitionsDoNotFetchBesideABusyOne(t *testing.T) {
	const partitions = 8
	r := newRig(t, partitions)
	var idleFetches, rounds atomic.Int32
	r.cluster.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		switch req := request.(type) {
		case *kmsg.FetchRequest:
			if len(req.Topics) > 0 && req.Topics[0].Partitions[0].Partition != 0 {
				idleFetches.Add(1)
			}
		case *kmsg.ListOffsetsRequest:
			if asked := req.Topics[0].Partitions; len(asked) >= partitions-1 && asked[0].Timestamp == -1 { // for their ends
				rounds.Add(1)
			}
		}
		return nil, nil, false
	})
	r.start(r.FS, quickRolls)
	r.until("the idle partitions are watched", func() bool { return rounds.Load() > 0 })
	before := idleFetches.Load()
	var produced int64
	r.until("they have been asked for three times more", func() bool {
		r.produce(0, produced, produced+1)
		produced++
		return rounds.Load() > 3
	})
	r.until("the busy partition is stored", func() bool { return r.committed(0) == produced })
	if fetches := idleFetches.Load() - before; fetches > 0 {
		t.Errorf("%d fetches of idle partitions", fetches)
	}
	r.produce(5, 0, 3)
	r.until("a partition that was idle is stored", func() bool { return r.committed(5) == 3 && r.metric("lag_records") == 0 })
	if r.metric("fetched_bytes_total") == 0 {
		t.Error("no fetched bytes are counted")
	}
}
