package positions

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/offsets"
)

// DiscrepancyLost is the kind of discrepancy that a source counts when the topic lacks records that it wrote.
const DiscrepancyLost = "positions_lost"

// suspectTimeout bounds SuspectLoss, which a stop waits for.
const suspectTimeout = 2 * time.Second

// SuspectLoss reports whether some logs may have lost records since they were as given: the topic is gone
// or is another, or a log starts later or ends sooner. Only a Load can tell for sure. No answer is no suspicion.
func SuspectLoss(ctx context.Context, client *kgo.Client, topic string, earlier Logs) bool {
	ctx, cancel := context.WithTimeout(ctx, suspectTimeout)
	defer cancel()
	req := kmsg.NewPtrMetadataRequest() // not through kadm, which answers from the client's cache
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	meta, err := req.RequestWith(ctx, client)
	if err != nil || len(meta.Topics) == 0 {
		return false
	}
	if code := meta.Topics[0].ErrorCode; code != 0 {
		return code == kerr.UnknownTopicOrPartition.Code
	}
	admin := kadm.NewClient(client)
	starts, _ := admin.ListStartOffsets(ctx, topic) // each has what the brokers that answered said
	ends, _ := admin.ListEndOffsets(ctx, topic)
	now := Logs{}
	for partition, log := range earlier {
		log.TopicID = offsets.TopicID(meta.Topics[0].TopicID)
		if start, ok := starts.Lookup(topic, partition); ok && start.Err == nil {
			log.Start = start.Offset
		}
		if end, ok := ends.Lookup(topic, partition); ok && end.Err == nil {
			log.End = end.Offset
		}
		now[partition] = log
	}
	return !now.Continue(earlier)
}
