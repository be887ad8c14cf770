package reset

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sluice/bridge/config"
	"sluice/bridge/internal/survey"
	"sluice/offsets"
)

// None is the Group or the LogsDir of a connector that no longer has it.
const None = "none"

// Connect is a connector of Confluent's HDFS sink for Kafka Connect, on the file system of the output's first sink.
type Connect struct {
	Group     string // its consumer group, which is asked only whether it still runs
	TopicsDir string // its topics.dir
	LogsDir   string // its logs.dir
}

// afterConnect returns the offsets at which a connector has stopped. Its error has every partition that is in doubt.
func (r resetter) afterConnect(ctx context.Context, partitions []*survey.Partition, c *Connect) (map[offsets.Key]int64, error) {
	sinks := r.output.FileSinks()
	if len(sinks) == 0 {
		return nil, config.UsageError(r.output.Name + " writes no files, so it has no file system on which to find Connect's")
	}
	if err := r.refuseRunning(ctx, c.Group, partitions); err != nil {
		return nil, err
	}
	found := map[offsets.Key]int64{}
	var topic *connectTopic
	var doubts []error
	for _, p := range partitions {
		var err error
		if topic == nil || topic.name != p.Topic {
			if topic, err = readConnectTopic(ctx, sinks[0].Root.FS(), c, p.Topic); err != nil {
				return nil, err
			}
		}
		if found[p.Key], err = resumeAfter(ctx, topic, p); err != nil {
			doubts = append(doubts, fmt.Errorf("%s: %w", p.Key, err))
		}
	}
	return found, errors.Join(doubts...)
}

func resumeAfter(ctx context.Context, topic *connectTopic, p *survey.Partition) (int64, error) {
	next, err := topic.resume(ctx, p.Number)
	if next == Earliest {
		next = p.Log.Start
	}
	switch {
	case err != nil:
	case next < p.Log.Start:
		err = fmt.Errorf("the connector stopped at offset %d, and Kafka has deleted all before %d; to go on without those records, reset this partition with --to earliest", next, p.Log.Start)
	case next > p.Log.End:
		err = fmt.Errorf("the connector stopped at offset %d, and the log ends at %d; its files are of another cluster, or the topic was created again", next, p.Log.End)
	case next < p.At.Offset && p.Resume.HasHead():
		err = fmt.Errorf("the connector stopped at offset %d, and this sink has gone on to %d already; going back would store records twice", next, p.At.Offset)
	}
	return next, err
}

// refuseRunning also refuses a group that has never read the topics, since a misspelt one has no members either.
func (r resetter) refuseRunning(ctx context.Context, group string, partitions []*survey.Partition) error {
	if group == None {
		return nil
	}
	members, err := r.client.Members(ctx, group)
	if err != nil {
		return err
	} else if len(members) > 0 {
		return fmt.Errorf("the connector still runs: its consumer group %s has %d members, one on %s; stop or delete it, since a paused one keeps its files open", group, len(members), members[0].Host)
	}
	committed, err := r.client.Committed(ctx, group)
	if err != nil || slices.ContainsFunc(partitions, func(p *survey.Partition) bool { _, ok := committed[p.Key]; return ok }) {
		return err
	}
	return config.UsageError(fmt.Sprintf("consumer group %s has no offsets in these topics; a connector's group is connect- and its name, and if Kafka has forgotten it, give --after-connect %s", group, None))
}
