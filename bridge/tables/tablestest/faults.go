package tablestest

import (
	"fmt"
	"testing"

	"sluice/sinks/sinktest"
)

// RunFaults runs a merge, an expiry, its undoing and the emptying of the trash, each with a crash after every single call,
// and each with a process that is frozen before every single call and woken when another has done the work.
// A reader looks at the directory after every change.
func RunFaults(t *testing.T, servers *Servers, calls sinktest.Calls) {
	servers.StartBroker(t)
	for _, job := range jobs() {
		t.Run(job.name, func(t *testing.T) {
			total := 0
			s := job.newScene(t, servers)
			s.Must(job.work(s, s.watched(func(c sinktest.Call) error {
				if calls.Counts(c) {
					total++
				}
				return c.Do()
			})))
			job.check(s)
			t.Logf("%s: %d calls", job.name, total)
			for n := 1; n <= total; n++ {
				if job.meanwhile == nil {
					t.Run(fmt.Sprint("crash after call ", n), func(t *testing.T) {
						t.Parallel()
						crash(job, job.newScene(t, servers), calls, n)
					})
				}
				t.Run(fmt.Sprint("frozen before call ", n), func(t *testing.T) {
					t.Parallel()
					freeze(job, job.newScene(t, servers), calls, n)
				})
			}
		})
	}
}

func crash(job job, s *scene, calls sinktest.Calls, n int) {
	_ = job.work(s, s.watched(calls.Crash(n))) // an error in a clean-up is no error of the work
	s.Must(job.work(s, s.watched(sinktest.Plainly)))
	job.check(s)
}

// freeze stops one process at its n-th call, until a second has done all the work.
func freeze(job job, s *scene, calls sinktest.Calls, n int) {
	watched := s.watched(sinktest.Plainly)
	wake := calls.Freeze(n, watched, func(around func(sinktest.Call) error) {
		_ = job.work(s, around) // it may be fenced, or find its drafts gone
	})
	defer wake()
	s.Must(job.work(s, watched))
	job.checkVisible(s)
	if job.meanwhile != nil {
		job.meanwhile(s)
	}
	if wake(); job.meanwhile == nil {
		job.checkVisible(s)
	}
	s.Must(job.work(s, watched))
	job.check(s)
}
