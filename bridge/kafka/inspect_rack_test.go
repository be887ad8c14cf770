package kafka

import (
	"testing"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestARackThatWouldChangeNothing(t *testing.T) {
	const fakeRack = "krack"
	for name, c := range map[string]struct {
		rack, selector string
		want           []string
	}{
		"sound":       {fakeRack, rackSelector, nil},
		"letter case": {"KRACK", rackSelector, []string{`warn has no broker, so sinks read from the leaders; set SLUICE_KAFKA_RACK to one of ["krack"]`}},
		"no selector": {fakeRack, "", []string{"warn broker 0 has no replica.selector.class"}},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := fake(t, kfake.NumBrokers(1))
			cluster.ControlKey(int16(kmsg.DescribeConfigs), func(req kmsg.Request) (kmsg.Response, error, bool) {
				resp := req.ResponseKind().(*kmsg.DescribeConfigsResponse)
				resp.Resources = []kmsg.DescribeConfigsResponseResource{{Configs: []kmsg.DescribeConfigsResponseResourceConfig{{Name: selectorSetting, Value: &c.selector}}}}
				return resp, nil, true
			})
			settings := mustLoad(t, "BROKERS", cluster.ListenAddrs()[0], "RACK", c.rack)
			wantTrouble(t, settings.Inspect(t.Context(), zerolog.Nop(), Use{Groups: []string{"lake"}}), c.want...)
		})
	}
}
