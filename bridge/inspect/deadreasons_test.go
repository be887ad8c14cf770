package inspect

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAReasonLosesItsRecordsParticulars(t *testing.T) {
	for reason, want := range map[string]string{
		`the body is not valid JSON at byte 17, where it has "a \"field \" b"`:  `the body is not valid JSON at byte N, where it has "..."`,
		`the field "at" is "\"noon\"", which is not in the years 1970 to 9999`:  `the field "at" is "...", which is not in the years 1970 to 9999`,
		`the field items[12].n is "1.5", and the schema needs an int`:           `the field items[N].n is "...", and the schema needs an int`,
		`the field "byte 7" is not in the schema`:                               `the field "byte 7" is not in the schema`,
		`it ends after 31 bytes (schema id 7)`:                                  `it ends after N bytes (schema id 7)`,
		`the directory "xx"... would have a name of 300 bytes, the limit is 25`: `the directory "..."... would have a name of N bytes, the limit is 25`,
	} {
		if got := generalReason(reason); got != want {
			t.Errorf("%s\nbecomes %s\nand not %s", reason, got, want)
		}
	}
}

func TestReasonsPastTheLimitAreCountedTogether(t *testing.T) {
	var reasons DeadReasons
	for _, i := range []int64{500, 400} {
		for field := range int64(maxReasons + 50) {
			record := &kgo.Record{Timestamp: time.Unix(i+field, 0)}
			reasons.Add(Event{Sink: "lake", Record: record, Dead: fmt.Sprintf(`the field "f%d" is unknown`, field)})
		}
	}
	all := reasons.Sorted()
	if top := all[0]; len(all) != maxReasons+1 || top.Reason != otherReasons || top.Letters != 100 || all[1].Letters != 2 ||
		top.First.Unix() != 400+maxReasons || top.Latest.Record.Timestamp.Unix() != 549+maxReasons {
		t.Errorf("there are %d reasons, which begin with %+v", len(all), all[:2])
	}
}
