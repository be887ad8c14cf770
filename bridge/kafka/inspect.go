package kafka

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/bridge/config"
)

// stepTimeout bounds each of Inspect's three steps: seeds, advertised brokers, and the rest.
const stepTimeout = 5 * time.Second

// Use is what an agent's components will ask of the cluster.
type Use struct {
	Produced, Consumed, Groups, TransactionalIDs []string
	Positions                                    bool // sources keep their positions in the positions topic

	// BatchBytes is the largest batch that goes to each produced topic. Unset, it is 1 MiB.
	BatchBytes map[string]int
}

// inspection is one run of Inspect.
type inspection struct {
	*Cluster
	client    *kgo.Client
	size      int     // brokers that the cluster advertises
	brokerIDs []int32 // those of them that answer
	findings  []config.Finding
}

// Inspect is Kafka's part of `sluice check`: it finds what would keep this use
// from working, or would lose records later. It changes nothing in the cluster,
// and returns within about 15 seconds.
func (c *Cluster) Inspect(ctx context.Context, log zerolog.Logger, use Use) []config.Finding {
	in := &inspection{Cluster: c}
	seed, advertised := in.reachSeeds(ctx, log)
	if seed == "" {
		return in.findings
	}
	ctx, cancel := context.WithTimeout(ctx, 2*stepTimeout)
	defer cancel()
	var err error
	if in.client, err = kgo.NewClient(c.Options(log, kgo.WithContext(ctx), kgo.SeedBrokers(seed))...); err != nil {
		in.failed("kafka", err)
		return in.findings
	}
	defer in.client.Close()
	if in.reachAdvertised(ctx, log, advertised); len(in.brokerIDs) == 0 || !in.checkVersions(ctx) {
		return in.findings
	}
	if c.Rack != "" && len(use.Groups) > 0 {
		in.checkRack(ctx, advertised)
	}
	in.checkTopics(ctx, use)
	for _, group := range distinct(use.Groups) {
		in.checkGroup(ctx, group)
	}
	for _, id := range distinct(use.TransactionalIDs) {
		in.checkTransactionalID(ctx, id)
	}
	in.checkInternalTopics(ctx, use)
	return in.findings
}

func (in *inspection) add(level config.Level, subject, format string, args ...any) {
	in.findings = append(in.findings, config.Finding{Level: level, Subject: subject, Message: fmt.Sprintf(format, args...)})
}

func (in *inspection) failed(subject string, err error) {
	in.add(config.Fail, subject, "%v", in.Explain(err))
}

// broker returns one that answers.
func (in *inspection) broker() *kgo.Broker { return in.client.Broker(int(in.brokerIDs[0])) }

// brokerList is one broker's answer to a request for the list of brokers.
type brokerList struct {
	brokers []kmsg.MetadataResponseBroker
	err     error
}

// askForBrokers asks all the addresses at once, each through a client of its own, so
// that no broker answers for another.
func (in *inspection) askForBrokers(ctx context.Context, log zerolog.Logger, addrs []string) []brokerList {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	lists := make([]brokerList, len(addrs))
	var all sync.WaitGroup
	for i, addr := range addrs {
		all.Go(func() {
			// The client's own context ends a login that hangs; a request's does not.
			client, err := kgo.NewClient(in.Options(log, kgo.WithContext(ctx), kgo.SeedBrokers(addr))...)
			if err == nil {
				defer client.Close()
				var meta *kmsg.MetadataResponse
				if meta, err = metadataRequest().RequestWith(ctx, client.SeedBrokers()[0]); err == nil {
					lists[i].brokers = meta.Brokers
					return
				}
			}
			if ctx.Err() != nil {
				err = ctx.Err()
			}
			lists[i].err = in.explainAt(addr, err)
		})
	}
	all.Wait()
	return lists
}

// reachSeeds returns a seed that answers, if any does, and the brokers that it knows.
func (in *inspection) reachSeeds(ctx context.Context, log zerolog.Logger) (seed string, advertised []kmsg.MetadataResponseBroker) {
	lists := in.askForBrokers(ctx, log, in.Brokers)
	level := config.Fail
	if i := slices.IndexFunc(lists, func(g brokerList) bool { return g.err == nil }); i >= 0 {
		seed, advertised, level = in.Brokers[i], lists[i].brokers, config.Warn
	}
	for _, g := range lists {
		if g.err != nil {
			in.add(level, "kafka", "%v", g.err)
		}
	}
	return seed, advertised
}

func (in *inspection) reachAdvertised(ctx context.Context, log zerolog.Logger, advertised []kmsg.MetadataResponseBroker) {
	slices.SortFunc(advertised, func(a, b kmsg.MetadataResponseBroker) int { return int(a.NodeID - b.NodeID) })
	var addrs []string
	for _, broker := range advertised {
		addrs = append(addrs, address(broker.Host, broker.Port))
	}
	for i, g := range in.askForBrokers(ctx, log, addrs) {
		if id := advertised[i].NodeID; g.err != nil {
			in.add(config.Fail, fmt.Sprintf("broker %d", id), "its advertised address does not work from here: %v", g.err)
		} else {
			in.brokerIDs = append(in.brokerIDs, id)
		}
	}
	switch in.size = len(advertised); {
	case in.size == 0:
		in.add(config.Fail, "kafka", "the cluster lists no brokers; it may still be starting")
	case len(in.brokerIDs) < in.size:
	case in.size == 1:
		in.add(config.OK, "kafka", "the broker at %s answers (%s)", addrs[0], in.protection())
	default:
		in.add(config.OK, "kafka", "all %d brokers answer (%s)", in.size, in.protection())
	}
}

func (c *Cluster) protection() string {
	wire, login := "plain text", "no login"
	if c.TLS {
		wire = "TLS"
	}
	if c.SASLMechanism != "" {
		login = strings.ToUpper(c.SASLMechanism)
	} else if c.TLSCertFile != "" {
		login = "client certificate"
	}
	return wire + ", " + login
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
