package tablestest

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"sluice/sinks/sinktest"
)

// Calls says after which calls RunFaults injects its faults.
type Calls int

// A crash or a pause before a call that only reads leaves the same files as one before the next change, so most runs leave those out.
const (
	ChangingCalls Calls = iota
	EveryCall
)

func (c Calls) counts(call sinktest.Call) bool {
	return c == EveryCall || !slices.Contains([]string{"Open", "Stat", "List", "Writable", "ModTime"}, call.Method)
}

// RunFaults runs a merge, an expiry, its undoing and the emptying of the trash, each with a crash after every single call,
// and each with a process that is frozen before every single call and woken when another has done the work.
// A reader looks at the directory after every change.
func RunFaults(t *testing.T, servers *Servers, calls Calls) {
	servers.StartBroker(t)
	for _, job := range jobs() {
		t.Run(job.name, func(t *testing.T) {
			total := 0
			s := job.newScene(t, servers)
			s.Must(job.work(s, s.watched(func(c sinktest.Call) error {
				if calls.counts(c) {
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

// crash lets the n-th call happen and loses its reply. No later call happens.
func crash(job job, s *scene, calls Calls, n int) {
	_ = job.work(s, s.watched(func(c sinktest.Call) error { // an error in a clean-up is no error of the work
		if n <= 0 {
			return sinktest.ErrInjected
		}
		err := c.Do()
		if calls.counts(c) {
			if n--; n == 0 {
				return sinktest.ErrInjected
			}
		}
		return err
	}))
	s.Must(job.work(s, s.watched(plainly)))
	job.check(s)
}

// freeze stops one process at its n-th call, until a second has done all the work.
func freeze(job job, s *scene, calls Calls, n int) {
	frozen, woken, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var mu sync.Mutex
	watched := s.watched(plainly)
	go func() {
		defer close(ended)
		_ = job.work(s, func(c sinktest.Call) error { // it may be fenced, or find its drafts gone
			mu.Lock()
			if calls.counts(c) {
				if n--; n == 0 {
					close(frozen)
				}
			}
			waits := n <= 0
			mu.Unlock()
			if waits {
				<-woken
			}
			return watched(c)
		})
	}()
	wake := sync.OnceFunc(func() {
		close(woken)
		<-ended
	})
	defer wake()
	select {
	case <-frozen:
	case <-ended:
	}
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

// plainly makes a call without a fault.
func plainly(c sinktest.Call) error { return c.Do() }
