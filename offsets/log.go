package offsets

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// TopicID tells a topic from an earlier one of the same name.
type TopicID [16]byte

// String is the id as Kafka's tools print it.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// absent reports whether Kafka gave no id, as it does before version 2.8 of the brokers' protocol.
func (id TopicID) absent() bool { return id == TopicID{} }

// Log is what Kafka holds of a partition.
type Log struct {
	TopicID TopicID
	Start   int64 // the first offset that retention has left
	End     int64 // the high watermark
}

// leader is where a partition is read.
type leader struct {
	topicID       TopicID
	broker, epoch int32
	partitions    int // of the topic
}

const (
	noEpoch = -1

	// firstSoundEpochs is the version of Metadata, that of Kafka 2.4, from which on
	// its leader epochs can be used. Earlier ones may stay stale (KAFKA-9212).
	firstSoundEpochs = 9
)

func leaderOf(resp *kmsg.MetadataResponse, topic kmsg.MetadataResponseTopic, p kmsg.MetadataResponseTopicPartition) leader {
	if resp.Version < firstSoundEpochs {
		p.LeaderEpoch = noEpoch
	}
	return leader{topic.TopicID, p.Leader, p.LeaderEpoch, len(topic.Partitions)}
}

// same reports whether two answers name one leader of one topic.
func (l leader) same(other leader) bool {
	return l.topicID == other.topicID && l.broker == other.broker && l.epoch == other.epoch
}

// contradicts reports whether l, which one broker names as the leader, shows that another broker's
// answer may be out of date. Without leader epochs, any disagreement does.
func (l leader) contradicts(other leader) bool {
	if l.epoch == noEpoch || other.epoch == noEpoch {
		return l.broker != other.broker
	}
	return l.epoch > other.epoch
}

// cureOtherLog is the advice for a log that may not be the one that was read.
func (l leader) cureOtherLog() string {
	if l.topicID.absent() {
		return "if instead the topic was created again, which Kafka does not show without topic ids, or restored from a backup, run `sluice offsets reset`"
	}
	return "if the cluster was restored from a backup instead, run `sluice offsets reset`"
}

func findLeader(ctx context.Context, client kmsg.Requestor, key Key) (leader, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &key.Topic}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return leader{}, err
	}
	for _, topic := range resp.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return leader{}, err
		}
		for _, p := range topic.Partitions {
			switch {
			case p.Partition != key.Number:
			case p.Leader < 0:
				return leader{}, kerr.LeaderNotAvailable
			default:
				return leaderOf(resp, topic, p), nil
			}
		}
		if n := len(topic.Partitions); n > 0 && int(key.Number) >= n {
			return leader{}, fmt.Errorf("%w, only %d", ErrPartitionGone, n)
		}
	}
	return leader{}, kerr.UnknownTopicOrPartition
}

// The timestamps that ask a broker for the ends of a log.
const (
	latest   = -1
	earliest = -2
)

func (l leader) offsetQuery(key Key, timestamp int64) kmsg.ListOffsetsRequestTopicPartition {
	p := kmsg.NewListOffsetsRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.Timestamp = key.Number, l.epoch, timestamp
	return p
}

func (l leader) offsetAt(ctx context.Context, client *kgo.Client, key Key, timestamp int64) (int64, error) {
	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: key.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{l.offsetQuery(key, timestamp)}}}
	resp, err := req.RequestWith(ctx, client.Broker(int(l.broker)))
	if err != nil {
		return 0, l.failed(err)
	}
	if len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return 0, l.failed(kerr.UnknownTopicOrPartition)
	}
	answer := resp.Topics[0].Partitions[0]
	if answer.ErrorCode == 0 && answer.Offset < 0 {
		return 0, l.failed(kerr.OffsetNotAvailable)
	}
	return answer.Offset, l.failed(kerr.ErrorForCode(answer.ErrorCode))
}

// survives returns how far the log still holds what was read up to a position. That
// is less than the position after a leader that lacked those records took over.
func (l leader) survives(ctx context.Context, client *kgo.Client, key Key, read FetchPosition) (int64, error) {
	if read.LeaderEpoch < 0 || l.epoch == noEpoch || read.LeaderEpoch == l.epoch {
		return read.Offset, nil
	}
	if read.LeaderEpoch > l.epoch {
		return 0, fmt.Errorf("broker %d leads in epoch %d, but records of epoch %d have been read, so it must have been replaced; %s",
			l.broker, l.epoch, read.LeaderEpoch, l.cureOtherLog())
	}
	req := kmsg.NewPtrOffsetForLeaderEpochRequest()
	req.ReplicaID = -1
	p := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.LeaderEpoch = key.Number, l.epoch, read.LeaderEpoch
	req.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: key.Topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{p}}}
	resp, err := req.RequestWith(ctx, client.Broker(int(l.broker)))
	if err != nil {
		return 0, l.failed(err)
	}
	if len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return 0, l.failed(kerr.UnknownTopicOrPartition)
	}
	answer := resp.Topics[0].Partitions[0]
	if answer.EndOffset < 0 { // the leader knows nothing of that epoch
		answer.EndOffset = read.Offset
	}
	return min(answer.EndOffset, read.Offset), l.failed(kerr.ErrorForCode(answer.ErrorCode))
}

func (l leader) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("broker %d: %w", l.broker, err)
}

// Ends returns the high watermark of each partition of the group's topics that holds anything.
func (g *Group) Ends(ctx context.Context) (map[Key]int64, error) {
	return g.listEnds(ctx, kadm.NewClient(g.client).ListEndOffsets)
}

func (g *Group) listEnds(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error)) (map[Key]int64, error) {
	topics := g.Subscribed().Topics
	if len(topics) == 0 { // Kafka would answer for every topic
		return map[Key]int64{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	listed, err := list(ctx, topics...)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return nil, fmt.Errorf("asking where the topics end: %w", err)
	}
	ends := map[Key]int64{}
	listed.Each(func(o kadm.ListedOffset) {
		if o.Offset > 0 {
			ends[Key{o.Topic, o.Partition}] = o.Offset
		}
	})
	return ends, nil
}
