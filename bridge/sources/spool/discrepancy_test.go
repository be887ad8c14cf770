package spool

import (
	"os"
	"strings"
	"testing"
	"time"

	. "sluice/bridge/sources/internal/filetest"
)

func TestFilesThatAreNotAsTheyWereLeftAreReported(t *testing.T) {
	t.Parallel()
	remove := func(r *rig) { Must(r.t, os.Remove(r.path("a"))) }
	for name, c := range map[string]struct {
		whole  bool // or else one batch of it is sent
		change func(*rig)
		want   string
	}{
		"gone when half sent": {false, remove, "bytes_lost=1 file_gone=1"},
		"gone when sent":      {true, remove, ""},
		"grown":               {true, func(r *rig) { r.write("a", "more\n") }, "file_changed=1"},
		"rewritten": {true, func(r *rig) {
			Must(r.t, os.Truncate(r.path("a"), 0))
			r.write("a", "other\n")
		}, "file_replaced=1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "ON_COMPLETE=keep")
			r.write("a", Numbered("line", 0, 10_000))
			r.Pass(longWhile)
			r.Pass(longWhile)
			r.Fill()
			if r.Commit(); c.whole {
				r.Drain(longWhile)
			}
			c.change(r)
			r.start()
			r.Drain(longWhile)
			if got := r.agent.Discrepancies(); got != c.want || c.want != "" && !strings.Contains(r.agent.Log(), r.path("a")) {
				t.Errorf("the discrepancies are %q, and should be %q; the log says: %s", got, c.want, r.agent.Log())
			}
		})
	}
}

func TestFileThatGoesWhileItWaitsItsTurnIsReported(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("a", "waits\n")
	r.Pass(longWhile)
	r.Pass(longWhile)
	Must(t, os.Remove(r.path("a")))
	if r.Drain(longWhile); r.agent.Discrepancies() != "file_gone=1" {
		t.Errorf("the discrepancies are %q", r.agent.Discrepancies())
	}
}

func TestPositionsAreForgottenAcrossFrequentRestarts(t *testing.T) {
	t.Parallel()
	for _, otherDir := range []bool{false, true} {
		r := newRig(t, "ON_COMPLETE=keep")
		r.write("gone", "one\n")
		r.write("stays", "two\n")
		r.Drain(longWhile)
		Must(t, os.Remove(r.path("gone")))
		if otherDir {
			r.variables = append(r.variables, "DIR="+t.TempDir())
		}
		for range 4 {
			r.start()
			r.Drain(7 * time.Minute)
		}
		if len(r.State.Files) != 1 {
			t.Errorf("the positions are %v", r.State.Files)
		}
	}
}
