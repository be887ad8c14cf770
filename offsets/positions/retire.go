package positions

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A retirement is a copy of the source's last record under a key of its own. So
// it cannot overwrite the totals of a source that lives after all, and it ends
// when the source writes another record.
const retiredPrefix = "retired/"

// Retire records that a source, whose last record is s, is gone for good. Its positions stay.
func Retire(ctx context.Context, opts []kgo.Opt, topic string, s Source) error {
	client, err := kgo.NewClient(append(slices.Clip(opts), kgo.RecordDeliveryTimeout(readTimeout))...)
	if err != nil {
		return err
	}
	defer client.Close()
	value, err := json.Marshal(struct {
		versioned
		Source
	}{versioned{version}, s})
	if err == nil {
		err = client.ProduceSync(ctx, &kgo.Record{Topic: topic, Key: []byte(retiredPrefix + s.path()), Value: value}).FirstErr()
	}
	if err != nil {
		return fmt.Errorf("writing the retirement of %s to topic %s: %w", s.Label(), topic, err)
	}
	return nil
}

// Purge deletes every record of some sources: their own, their retirements and the positions of their files.
// It refuses if one of them has written its record since the roster that they come from.
func Purge(ctx context.Context, opts []kgo.Opt, topic string, sources []Source) error {
	byPath := map[string]Source{}
	for _, s := range sources {
		byPath[s.path()] = s
	}
	t := newTable(func(rec *kgo.Record) bool {
		_, ok := byPath[pathOf(rec)]
		return ok
	})
	if err := withReader(ctx, opts, topic, func(ctx context.Context, r *reader) error { return r.readAll(ctx, t) }); err != nil {
		return err
	}
	var positions, own []*kgo.Record
	for _, rec := range t.latest {
		tombstone := &kgo.Record{Topic: topic, Partition: rec.Partition, Key: rec.Key}
		if !isSource(rec) {
			positions = append(positions, tombstone)
			continue
		}
		if now, err := decode[Source](rec); err != nil {
			return err
		} else if now.Seen.After(byPath[now.path()].Seen) {
			return fmt.Errorf("%s on %s has just shown life, so nothing was purged", now.Label(), now.Host)
		}
		own = append(own, tombstone)
	}
	client, err := kgo.NewClient(append(slices.Clip(opts), kgo.RecordDeliveryTimeout(readTimeout), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	if err != nil {
		return err
	}
	defer client.Close()
	// A source's own record goes last, so that a purge that was cut short still finds the source.
	for _, tombstones := range [][]*kgo.Record{positions, own} {
		if err := client.ProduceSync(ctx, tombstones...).FirstErr(); err != nil {
			return fmt.Errorf("deleting records of topic %s; run the purge again to finish it: %w", topic, err)
		}
	}
	return nil
}

// pathOf returns the part of any record's key that names its source.
func pathOf(rec *kgo.Record) string {
	const kindAgentSourceRest = 4
	if parts := strings.SplitN(string(rec.Key), "/", kindAgentSourceRest); len(parts) >= 3 {
		return parts[1] + "/" + parts[2]
	}
	return ""
}
