package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const creationOff = "off"

// EnsureTopics creates those of the channel topics that are missing, or fails if
// creating is turned off. It needs no right to create a topic that exists.
func (c *Cluster) EnsureTopics(ctx context.Context, client *kgo.Client, topics ...string) error {
	return c.EnsureShaped(ctx, client, c.TopicPartitions, nil, topics...)
}

// EnsureShaped is EnsureTopics with its own partition count and topic settings.
func (c *Cluster) EnsureShaped(ctx context.Context, client *kgo.Client, partitions int, settings map[string]string, topics ...string) error {
	meta, err := metadataRequest(topics...).RequestWith(ctx, client)
	if err != nil {
		return fmt.Errorf("looking up topics: %w", err)
	}
	var failures []error
	for _, topic := range meta.Topics {
		err := kerr.ErrorForCode(topic.ErrorCode)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			err = c.createMissing(ctx, client, newTopic{*topic.Topic, partitions, settings}, topics)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("topic %s: %w", *topic.Topic, err))
		}
	}
	return errors.Join(failures...)
}

// createMissing creates a topic, and warns of a name that looks mistyped and of too few replicas.
// A name that is like another of those asked for together with it is taken to be meant.
func (c *Cluster) createMissing(ctx context.Context, client *kgo.Client, t newTopic, together []string) error {
	nearest, alike := c.nearestTopic(ctx, client, t.name)
	if c.TopicCreation == creationOff {
		return t.notCreated(nearest)
	}
	created, err := c.create(ctx, client, t, false)
	if err != nil || created.existed {
		return err
	}
	log := logOf(client).With().Str("topic", t.name).Logger()
	what := fmt.Sprintf("created topic %s with %s and %s", t.name, count(t.partitions, "partition"), count(created.replicas, "replica"))
	if created.replicas < defaultReplication {
		log.Warn().Msg(what + ", which it keeps; with fewer than 3, one lost broker can lose records or stop writes. " +
			"That will do for a trial; otherwise add replicas with kafka-reassign-partitions.sh, and set min.insync.replicas=2")
	} else {
		log.Info().Msg(what)
	}
	if alike && !slices.Contains(together, nearest) {
		log.Warn().Msgf("topic %s was missing, and its name may be mistyped%s", t.name, hint(nearest))
	}
	return nil
}

// nearestTopic returns the topic, of those that can be seen and some more, whose
// name is nearest to another, if there is any, and whether a slip would explain the difference.
func (c *Cluster) nearestTopic(ctx context.Context, client *kgo.Client, name string, more ...string) (nearest string, alike bool) {
	if name == c.PositionsTopic {
		return "", false
	}
	listed, _ := kadm.NewClient(client).ListTopics(ctx) // only a hint depends on it
	least := 0
	for _, other := range distinct(slices.Concat(listed.Names(), more)) {
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(other))
		if other != name && other != c.PositionsTopic && (nearest == "" || distance < least) {
			nearest, least = other, distance
		}
	}
	return nearest, nearest != "" && least <= min(2, len(name)/2)
}

func hint(nearest string) string {
	if nearest == "" {
		return ""
	}
	return "; the nearest topic is " + nearest
}

// metadataRequest asks for the brokers and these topics, and creates none.
func metadataRequest(topics ...string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for every topic
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return req
}

// describeSettings returns a topic's or a broker's settings.
func describeSettings(ctx context.Context, ask kmsg.Requestor, kind kmsg.ConfigResourceType, name string) (settings, error) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}
	resp, err := req.RequestWith(ctx, ask)
	if err != nil {
		return nil, err
	}
	if len(resp.Resources) != 1 {
		return nil, errors.New("the broker described no settings")
	}
	found := settings{}
	for _, entry := range resp.Resources[0].Configs {
		if entry.Value != nil {
			found[entry.Name] = *entry.Value
		}
	}
	return found, kerr.ErrorForCode(resp.Resources[0].ErrorCode)
}
