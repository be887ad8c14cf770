package commitlog

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"sluice/sinks"
	"sluice/sinks/rootdir"
)

// replaysFolder, like rootdir.KeeperFolder, lies beside those of the topics. A topic's name is followed by its id, so none is the same.
const replaysFolder = "_replay"

const topicIDLength = 22

// Folder is the path of a commit log below the root.
type Folder string

// OfPartition returns the folder of the log that stores a partition.
func OfPartition(p sinks.Partition) Folder {
	return Folder(fmt.Sprintf("%s/_%d", topicFolder(p), p.Number))
}

// OfReplay returns the folder of the log that replays the dead letters of the transaction with an id.
func OfReplay(group, id string) Folder {
	return Folder(rootdir.GroupFolder(group) + "/" + replaysFolder + "/_" + id)
}

// OfKeeper returns the folder of the log in which a keeper commits its own changes to a table. List leaves it out.
func OfKeeper(group, table string) Folder {
	return Folder(rootdir.KeeperFolder(group) + "/_" + table)
}

// OfChanges returns the folder of the log in which a keeper merges and expires the files of a sink's directories.
func OfChanges(group string) Folder { return OfKeeper(group, "changes") }

// Group returns the consumer group that the log belongs to.
func (f Folder) Group() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(string(f), rootdir.StateFolder+"/_"), "/")
	group, _ := url.PathUnescape(name) // GroupFolder has escaped it
	return group
}

func topicFolder(p sinks.Partition) string {
	return fmt.Sprintf("%s/_%s-%s", rootdir.GroupFolder(p.Group), p.Topic, p.TopicID)
}

// Receipts returns the folder that holds the log's receipts.
func (f Folder) Receipts() string { return string(f) + "/_receipts" }

// StagedFile returns where the i-th file of a transaction lies until it is published.
func (f Folder) StagedFile(id string, i int) string { return fmt.Sprintf("%s/_%d", f.staged(id), i) }

func (f Folder) heads() string             { return string(f) + "/_head" }
func (f Folder) head(h Head) string        { return f.heads() + "/" + h.name() }
func (f Folder) staging() string           { return string(f) + "/_staged" }
func (f Folder) staged(id string) string   { return f.staging() + "/_" + id }
func (f Folder) manifest(id string) string { return f.staged(id) + "/_manifest" }

// Listing is the logs of a consumer group.
type Listing struct {
	Partitions []sinks.Partition
	Replays    []string // ids, as for OfReplay
}

// List returns the logs of a consumer group's replays, and those of the topics that are wanted, under all their ids.
func List(ctx context.Context, root *rootdir.Dir, group string, wanted func(topic string) bool) (found Listing, err error) {
	topics, hasReplays, err := listGroup(ctx, root, group)
	if err != nil {
		return Listing{}, err
	}
	for _, topic := range topics {
		if !wanted(topic.Topic) {
			continue
		}
		partitions, err := ListTopic(ctx, root, topic)
		if err != nil {
			return Listing{}, err
		}
		found.Partitions = append(found.Partitions, partitions...)
	}
	if !hasReplays {
		return found, nil
	}
	entries, err := root.List(ctx, rootdir.GroupFolder(group)+"/"+replaysFolder)
	for _, e := range entries {
		found.Replays = append(found.Replays, strings.TrimPrefix(e.Name, "_"))
	}
	return found, err
}

// ListTopic returns the partitions that have logs beside that of p: of the same consumer group, topic and topic id.
func ListTopic(ctx context.Context, root *rootdir.Dir, p sinks.Partition) (partitions []sinks.Partition, err error) {
	entries, err := root.List(ctx, topicFolder(p))
	for _, e := range entries {
		if number, bad := strconv.ParseInt(strings.TrimPrefix(e.Name, "_"), 10, 32); bad == nil {
			p.Number = int32(number)
			partitions = append(partitions, p)
		}
	}
	return partitions, err
}

// TopicIDs has, by topic, the ids that a consumer group has a folder for.
type TopicIDs map[string][]string

// ListTopicIDs makes one listing.
func ListTopicIDs(ctx context.Context, root *rootdir.Dir, group string) (TopicIDs, error) {
	topics, _, err := listGroup(ctx, root, group)
	ids := make(TopicIDs, len(topics))
	for _, p := range topics {
		ids[p.Topic] = append(ids[p.Topic], p.TopicID)
	}
	return ids, err
}

// Others returns the partition under each other topic id that it has a log for.
func (ids TopicIDs) Others(ctx context.Context, root *rootdir.Dir, p sinks.Partition) (others []sinks.Partition, _ error) {
	for _, id := range ids[p.Topic] {
		other := p
		if other.TopicID = id; other == p {
			continue
		}
		if exists, err := root.Exists(ctx, string(OfPartition(other))); err != nil {
			return nil, err
		} else if exists {
			others = append(others, other)
		}
	}
	return others, nil
}

// listGroup returns partition 0 of each topic and topic id that a consumer group has a folder for.
func listGroup(ctx context.Context, root *rootdir.Dir, group string) (topics []sinks.Partition, hasReplays bool, err error) {
	entries, err := root.List(ctx, rootdir.GroupFolder(group))
	for _, e := range entries {
		switch dash := len(e.Name) - topicIDLength - 1; {
		case !e.Dir:
		case e.Name == replaysFolder:
			hasReplays = true
		case dash >= 2 && e.Name[dash] == '-':
			topics = append(topics, sinks.Partition{Group: group, Topic: e.Name[1:dash], TopicID: e.Name[dash+1:]})
		}
	}
	return topics, hasReplays, err
}
