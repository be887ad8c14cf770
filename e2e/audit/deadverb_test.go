package audit

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

type deadLetter struct {
	Offset     int64
	Body       string
	BodyBase64 []byte `json:"body_base64"`
	Dead, File string
}

// deadLines runs `sluice dead --json`.
func deadLines[T any](t *testing.T, settings env, args ...string) (all []T) {
	t.Helper()
	for line := range strings.Lines(harness.MustRun(t, settings, append([]string{"dead", "--json"}, args...)...).Stdout) {
		var one T
		harness.Must(t, json.Unmarshal([]byte(line), &one))
		all = append(all, one)
	}
	return all
}

func TestDeadCountsLettersByReasonAndPrintsThem(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1, schemaOf(t, "int"))
	says(t, f.sink, "dead", 0, "No dead letters")
	began := time.Now().Add(-time.Hour).Truncate(time.Second).UTC()
	var records []*kgo.Record
	for i, body := range []string{`{"n":1}`, `{"n":12345678901}`, "\x1b[2J\u009b", `{"n":22345678901}`, `{"n": oops}`, `{"n":32345678901}`, "\xff"} {
		records = append(records, &kgo.Record{Value: []byte(body), Timestamp: began.Add(time.Duration(i) * time.Minute)})
	}
	f.kafka.Produce(t, f.name, records...)
	harness.MustRun(t, f.sink, "run", "--once")

	noKafka := f.sink.With(env{"SLUICE_KAFKA_BROKERS": local.FreeAddr()})
	reasons := deadLines[struct {
		Reason      string
		Letters     int
		First, Last time.Time
		Latest      deadLetter
	}](t, noKafka)
	if len(reasons) != 3 || reasons[1].Letters != 2 || reasons[2].Letters != 1 || string(reasons[2].Latest.BodyBase64) != "\xff" {
		t.Fatalf("the reasons are %+v", reasons)
	}
	top := reasons[0]
	if top.Letters != 3 || !top.First.Equal(began.Add(time.Minute)) || !top.Last.Equal(began.Add(5*time.Minute)) ||
		top.Latest.Body != `{"n":32345678901}` || !strings.Contains(top.Latest.File, f.root+"/_dead/") {
		t.Errorf("the most frequent is %+v", top)
	}
	if some := deadLines[deadLetter](t, noKafka, "--list", "--reason", top.Reason, "--since", began.Add(2*time.Minute).Format(time.RFC3339),
		"--until", top.Last.Format(time.RFC3339)); len(some) != 1 || some[0].Offset != 3 || !strings.Contains(some[0].Dead, "22345678901") {
		t.Errorf("between two times, that reason has %+v", some)
	}
	says(t, noKafka, "dead", 0, "SINK LETTERS", "lake 3 ", `{"n":32345678901}`, "sluice replay")
	for _, form := range []string{"--json=false", "--json"} {
		if text := harness.MustRun(t, noKafka, "dead", "--list", form).Stdout; strings.ContainsAny(text, "\x1b\u009b") || !strings.Contains(text, `[2J\u009b`) {
			t.Errorf("control characters are printed as %q", text)
		}
	}
	says(t, f.kafka.Env(), "dead", 2, "workers' configuration")

	harness.MustRun(t, f.sink.With(schemaOf(t, "long")), "replay")
	if left := deadLines[deadLetter](t, noKafka, "--list"); len(left) != 3 {
		t.Errorf("after a replay there are %+v", left)
	}
}
