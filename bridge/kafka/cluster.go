// Package kafka connects to the channel: client options, security and topics.
package kafka

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/config"
)

// Cluster is the SLUICE_KAFKA_ settings, and makes clients from them.
type Cluster struct {
	Brokers          config.List   `env:"BROKERS" required:"true" desc:"Brokers to start from, as host:port between commas."`
	Compression      string        `env:"COMPRESSION" default:"snappy" oneof:"none,gzip,snappy,lz4,zstd" desc:"How sources compress what they produce."`
	SessionTimeout   time.Duration `env:"SESSION_TIMEOUT" default:"20s" min:"1s" desc:"How long a sink worker may be silent before its partitions go to another. Brokers refuse less than their group.min.session.timeout.ms, 6s by default."`
	Rack             string        `env:"RACK" desc:"The rack or zone that this agent runs in, as the brokers' broker.rack names it. Sinks then read from a replica there, if the brokers have a replica.selector.class."`
	PositionsTopic   string        `env:"POSITIONS_TOPIC" default:"sluice-positions" desc:"The compacted topic that holds the sources' positions."`
	TopicPartitions  int           `env:"TOPIC_PARTITIONS" default:"6" min:"1" desc:"Partitions of a topic that sluice creates."`
	TopicReplication int           `env:"TOPIC_REPLICATION" default:"0" min:"0" desc:"Replicas of a topic that sluice creates. 0 means 3, or as many as the cluster can place, but never fewer than the brokers' default.replication.factor."`
	TopicCreation    string        `env:"TOPIC_CREATION" default:"on" oneof:"on,off" desc:"Whether sluice creates the topics that are missing. If off, it reports them and waits."`
	tlsSettings
	saslSettings

	failures failures
}

// Validate implements config.Settings.
func (c *Cluster) Validate(s *config.Scope) {
	for _, broker := range c.Brokers {
		_, port, err := net.SplitHostPort(broker)
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if err != nil || strings.ContainsAny(broker, "/ @") {
			s.Problem("BROKERS", "each broker must be host:port, such as localhost:9092, with commas between them and no scheme")
		}
	}
	s.CheckTopics("POSITIONS_TOPIC", c.PositionsTopic)
	c.tlsSettings.validate(s)
	c.saslSettings.validate(s, c.TLS)
}

// Options returns what every client needs, followed by extra.
func (c *Cluster) Options(log zerolog.Logger, extra ...kgo.Opt) []kgo.Opt {
	opts := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.ClientID("sluice"),
		kgo.WithLogger(logger{log}),
		kgo.MetadataMinAge(time.Second),
		kgo.DisableClientMetrics(),
		kgo.WithHooks(&c.failures),
	}
	if c.TLS {
		opts = append(opts, kgo.Dialer(c.dial))
	}
	return slices.Concat(opts, c.loginOptions(), extra)
}

// ProducerOptions returns Options for a producer that never gives up. Acks from
// all replicas and idempotence are on, and nothing turns them off.
func (c *Cluster) ProducerOptions(log zerolog.Logger, extra ...kgo.Opt) []kgo.Opt {
	codec := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[c.Compression]
	return slices.Concat(c.Options(log,
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.UnknownTopicRetries(-1),
		kgo.ProducerBatchCompression(codec),
	), extra)
}
