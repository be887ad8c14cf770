package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"sluice/bridge/config"
)

// oldestKafka is the oldest release that sluice is tested on. It is known by the newest version of Fetch that it speaks.
const oldestKafka, oldestFetch = "2.0", 8

// checkVersions reports whether every broker is new enough.
func (in *inspection) checkVersions(ctx context.Context) (supported bool) {
	supported = true
	for _, id := range in.brokerIDs {
		subject := fmt.Sprintf("broker %d", id)
		resp, err := in.client.Broker(int(id)).Request(ctx, firstAPIVersions{kmsg.NewPtrApiVersionsRequest()})
		if err != nil {
			in.failed(subject, err)
			return false
		}
		versions := kversion.FromApiVersionsResponse(resp.(*kmsg.ApiVersionsResponse))
		if fetch, _ := versions.LookupMaxKeyVersion(kmsg.Fetch.Int16()); fetch < oldestFetch {
			in.add(config.Fail, subject, "speaks the protocol of Kafka %s, and sluice needs Kafka %s or later; upgrade the cluster", versions.VersionGuess(), oldestKafka)
			supported = false
		}
	}
	return supported
}

// firstAPIVersions is the request in the version that every broker answers.
type firstAPIVersions struct{ *kmsg.ApiVersionsRequest }

func (firstAPIVersions) MaxVersion() int16 { return 0 }
