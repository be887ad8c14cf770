package kafka

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/bridge/config"
)

const (
	selectorSetting = "replica.selector.class"
	rackSelector    = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
)

// checkRack finds what would keep sinks from reading in their own rack. They would still read, from the leaders.
func (in *inspection) checkRack(ctx context.Context, brokers []kmsg.MetadataResponseBroker) {
	subject := fmt.Sprintf("rack %q", in.Rack)
	var racks []string
	for _, broker := range brokers {
		if broker.Rack != nil {
			racks = append(racks, *broker.Rack)
		}
	}
	switch {
	case len(racks) == 0:
		in.add(config.Warn, subject, "no broker has a broker.rack, so sinks read from the leaders; set it on each, or unset %sRACK", prefix)
		return
	case !slices.Contains(racks, in.Rack):
		in.add(config.Warn, subject, "has no broker, so sinks read from the leaders; set %sRACK to one of %q", prefix, distinct(racks))
		return
	}
	for _, id := range in.brokerIDs {
		settings, err := describeSettings(ctx, in.client.Broker(int(id)), kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(id)))
		if err != nil {
			in.add(config.Warn, subject, "has brokers, but their %s was not checked: %v", selectorSetting, in.Explain(err))
			return
		}
		if settings[selectorSetting] == "" {
			in.add(config.Warn, subject, "broker %d has no %s, so sinks read the partitions that it leads from it; set that to %s, which needs Kafka 2.4",
				id, selectorSetting, rackSelector)
			return
		}
	}
	in.add(config.OK, subject, "has brokers, and sinks read from the replicas that are in sync there")
}
