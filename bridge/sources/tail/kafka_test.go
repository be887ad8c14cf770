package tail

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	. "sluice/bridge/sources/internal/filetest"
	"sluice/offsets/positions"
)

func start(t *testing.T, b *Broker, once bool, variables ...string) (*Agent, *Running) {
	t.Helper()
	settings := &Settings{}
	a := NewAgent(t, settings, b.ListenAddrs(), variables...)
	a.Once = once
	return a, a.Start(t, settings)
}

func logIn(t *testing.T) string { return filepath.Join(t.TempDir(), "app.log") }

// startSending returns an agent whose log's only line, "first", is in Kafka.
func startSending(t *testing.T, variables ...string) (b *Broker, a *Agent, path string) {
	t.Helper()
	b, path = NewBroker(t), logIn(t)
	Append(t, path, "first\n")
	a, _ = start(t, b, false, append(variables, "PATHS="+path)...)
	b.Await(t, "first")
	return b, a, path
}

func TestSingleRunsSendEachLineOnce(t *testing.T) {
	t.Parallel()
	b, path := NewBroker(t), logIn(t)
	Append(t, path, Numbered("a", 0, 200_000)+"no newline")
	_, run := start(t, b, true, "PATHS="+path)
	Must(t, run.Wait())
	Append(t, path, "later\n")
	a, run := start(t, b, true, "PATHS="+path)
	Must(t, run.Wait())
	Same(t, b.Await(t, "later"), Numbered("a", 0, 200_000)+"no newline\nlater\n")

	all, err := positions.Sources(context.Background(), []kgo.Opt{kgo.SeedBrokers(b.ListenAddrs()...)}, a.Kafka.PositionsTopic)
	Must(t, err)
	if len(all) != 1 || all[0].Totals.Events != 200_002 || all[0].Produced[Topic] != 200_002 || !all[0].Stopped || all[0].Backlog != 0 || all[0].Watermark.IsZero() {
		t.Errorf("the source's record is %+v", all)
	}
	if got := a.Metric(t, "events_delivered_total"); got != 1 {
		t.Errorf("the second run delivered %v events", got)
	}
}

func TestSingleRunFailsWithoutFilesOrWithAnUnreadableOne(t *testing.T) {
	t.Parallel()
	b, dir := NewBroker(t), t.TempDir()
	_, run := start(t, b, true, "PATHS="+dir)
	if err := run.Wait(); err == nil || !strings.Contains(err.Error(), "is a directory") {
		t.Errorf("with no file: %v", err)
	}
	Append(t, dir+"/good", "fine\n")
	Append(t, dir+"/bad.zst", "\x28\xb5\x2f\xfdpacked")
	_, run = start(t, b, true, "PATHS="+dir+"/*")
	if err := run.Wait(); err == nil || !strings.Contains(err.Error(), "bad.zst cannot be read") {
		t.Errorf("with an unreadable file: %v", err)
	}
	Same(t, b.Await(t, "fine"), "fine\n")
}

func TestKillsAndRotationsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	b, path := NewBroker(t), logIn(t)
	const rounds, each = 6, 40_000
	for i := range rounds {
		a, run := start(t, b, false, "PATHS="+path)
		// Rotations that are older than a source's very first commit are not its own.
		Eventually(t, "the source to be known", func() bool { return i > 0 || a.Metric(t, "commits_total") > 0 })
		Append(t, path, Numbered("a", i*each, (i+1)*each))
		Eventually(t, "a transaction", func() bool { return a.Metric(t, "events_attempted_total") > 0 })
		Must(t, run.Kill())
		Must(t, os.Rename(path, path+"."+string(rune('9'-i))))
	}
	Append(t, path, "end\n")
	_, run := start(t, b, false, "PATHS="+path)
	Same(t, b.Await(t, "end"), Numbered("a", 0, rounds*each)+"end\n")
	Must(t, run.Stop())
}

func TestFaultsOfKafkaLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*Broker){
		"a commit is refused": func(b *Broker) {
			b.ControlKey(kmsg.EndTxn.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
				resp := req.ResponseKind().(*kmsg.EndTxnResponse)
				resp.ErrorCode = kerr.InvalidTxnState.Code
				return resp, nil, true
			})
		},
		"the connection is cut at a commit": func(b *Broker) {
			b.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
				return nil, errors.New("cut"), true
			})
		},
		"a commit happens but seems to fail": func(b *Broker) {
			b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.RequestTimedOut, Count: 1})
		},
		"one batch is refused": func(b *Broker) {
			b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: Topic, Err: kerr.MessageTooLarge, Count: 1})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, _, path := startSending(t)
			fault(b)
			Append(t, path, Numbered("a", 0, 50_000))
			b.Await(t, "a 49999")
			Append(t, path, "end\n")
			Same(t, b.Await(t, "end"), "first\n"+Numbered("a", 0, 50_000)+"end\n")
		})
	}
}

func TestACommitThatIsSentAgainCountsAsOneError(t *testing.T) {
	t.Parallel()
	b, a, path := startSending(t)
	b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.UnknownServerError, Count: 1})
	Append(t, path, "second\n")
	Eventually(t, "the commit to be sent again", func() bool { return strings.Contains(a.Log(), "a commit is in doubt") })
	Append(t, path, "end\n")
	Same(t, b.Await(t, "end"), "first\nsecond\nend\n")
	if got := a.Metric(t, "errors_total"); got != 1 {
		t.Errorf("errors_total is %v, want 1:\n%s", got, a.Log())
	}
}

func TestSilentLeaderIsNamedWhileDeletedLogsAreHeld(t *testing.T) {
	t.Parallel()
	b, a, path := startSending(t, "ROTATE_WAIT=50ms")
	healed := make(chan struct{})
	var once atomic.Bool
	heal := func() {
		if once.CompareAndSwap(false, true) {
			close(healed)
		}
	}
	defer heal()
	b.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		b.SleepControl(func() { <-healed })
		return nil, nil, false
	})
	want, held := "first\n", len("first\n")
	for _, name := range []string{"a", "b", "c"} {
		text := Numbered(name, 0, 30_000)
		Append(t, path, text)
		want, held = want+text, held+len(text)
		Eventually(t, "the log to be open", func() bool { return a.Metric(t, "open_files") == float64(name[0]-'a'+1) })
		Must(t, os.Remove(path))
		Eventually(t, "the held bytes", func() bool { return a.Metric(t, "held_bytes") == float64(held) })
	}
	Eventually(t, "the broker's name", func() bool {
		return strings.Contains(a.Log(), "broker "+b.ListenAddrs()[0]+" has not answered a Produce request")
	})
	if a.Metric(t, "ready") != 0 || a.Metric(t, "backlog_bytes") == 0 {
		t.Error("the source looks ready, or shows no backlog")
	}
	heal()
	Same(t, b.Await(t, "c 29999"), want)
	Eventually(t, "the files to be closed", func() bool { return a.Metric(t, "held_bytes")+a.Metric(t, "backlog_bytes") == 0 })
}

func TestKafkaAwayIsReportedAndDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	b, path := NewBroker(t), logIn(t)
	b.ControlKey(kmsg.ApiVersions.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		return nil, errors.New("cut"), true
	})
	Append(t, path, "waits\n")
	a, run := start(t, b, false, "PATHS="+path)
	Eventually(t, "the message", func() bool { return strings.Contains(a.Log(), b.ListenAddrs()[0]) })
	Must(t, run.Stop())
}

func TestLivingTwinIsReportedAndYieldedTo(t *testing.T) {
	t.Parallel()
	b, first, path := startSending(t)
	second, twin := start(t, b, false, "PATHS="+path)
	Eventually(t, "the twin's commit", func() bool { return second.Metric(t, "commits_total") > 0 })
	Append(t, path, "two\n")
	Eventually(t, "the report", func() bool { return strings.Contains(first.Log(), "SLUICE_AGENT_ID") })
	Append(t, path, "three\n")
	b.Await(t, "three")
	Must(t, twin.Stop())
	if n := second.Metric(t, "rollbacks_total"); n != 0 {
		t.Errorf("the twin was fenced %v times", n)
	}
	Append(t, path, "four\n")
	Same(t, b.Await(t, "four"), "first\ntwo\nthree\nfour\n")
}

func TestPartialLineOutlivesAStopAndAKillAndEndsWithASingleRun(t *testing.T) {
	t.Parallel()
	b, path := NewBroker(t), filepath.Join(t.TempDir(), podLog)
	variables := []string{"PATHS=" + path, "FORMAT=container"}
	for i, end := range []func(*Running) error{(*Running).Stop, (*Running).Kill} {
		last := fmt.Sprint("line ", i)
		Append(t, path, cri("err P 4111 ", "out F "+last))
		_, run := start(t, b, false, variables...)
		b.Await(t, last)
		Must(t, end(run))
	}
	Append(t, path, cri("err F 1111", "out P half"))
	_, run := start(t, b, true, variables...)
	Must(t, run.Wait())
	Same(t, b.Await(t, "half"), "line 0\nline 1\n4111 4111 1111\nhalf\n")
}
