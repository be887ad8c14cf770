package chaos

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// trigger lets faults strike at steps that pass over links.
type trigger struct {
	mu      sync.Mutex
	waiting []*aim
	last    *link
}

type aim struct {
	steps  int // until the strike
	strike func(*link) bool
	struck chan struct{}
}

// step returns when the first fault that is due has struck.
func (t *trigger) step(over *link) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = over
	for i, a := range t.waiting {
		if a.steps--; a.steps <= 0 && a.strike(over) {
			t.waiting = slices.Delete(t.waiting, i, i+1)
			close(a.struck)
			return
		}
	}
}

// aim strikes at one of the next steps, and at each later one for as long as strike reports false.
// It gives up if that has not happened in time.
func (t *trigger) aim(steps int, patience time.Duration, strike func(*link) bool) (struck bool) {
	a := &aim{steps, strike, make(chan struct{})}
	t.mu.Lock()
	t.waiting = append(t.waiting, a)
	t.mu.Unlock()
	select {
	case <-a.struck:
	case <-time.After(patience):
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.Index(t.waiting, a)
	if i >= 0 {
		t.waiting = slices.Delete(t.waiting, i, i+1)
	}
	return i < 0
}

// latest returns the link of the last step, or nil.
func (t *trigger) latest() *link {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.last
}

func TestAFaultStrikesOnceAtTheFirstFreeStepFromItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var steps trigger
		early, busy, free, late := &link{}, &link{}, &link{}, &link{}
		var tried []*link
		strike := func(l *link) bool {
			tried = append(tried, l)
			return l != busy
		}
		if steps.aim(1, time.Second, strike) {
			t.Error("it has struck without a step")
		}
		go func() {
			time.Sleep(time.Millisecond)
			for _, l := range []*link{early, busy, free, late} {
				steps.step(l)
			}
		}()
		struck := steps.aim(2, time.Second, strike)
		if synctest.Wait(); !struck || !slices.Equal(tried, []*link{busy, free}) {
			t.Errorf("struck: %t, after %d tries; want the second and the third step tried", struck, len(tried))
		}
	})
}
