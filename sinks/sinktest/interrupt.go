package sinktest

import (
	"slices"
	"sync"
)

// Calls says which calls of some work a suite counts, and injects its faults at.
type Calls int

// A crash or a pause before a call that only reads leaves the same files as one before the next change, so most runs leave those out.
const (
	ChangingCalls Calls = iota
	EveryCall
)

// Counts reports whether a call is one of them.
func (c Calls) Counts(call Call) bool {
	return c == EveryCall || !slices.Contains([]string{"Open", "Stat", "List", "Writable", "ModTime"}, call.Method)
}

// Crash returns a Faulty.Around that lets the n-th call happen and loses its reply. No later call happens.
func (c Calls) Crash(n int) func(Call) error {
	var mu sync.Mutex
	return func(call Call) error {
		mu.Lock()
		dead := n <= 0
		if c.Counts(call) {
			n--
		}
		dies := n <= 0
		mu.Unlock()
		if dead {
			return ErrInjected
		}
		if err := call.Do(); !dies {
			return err
		}
		return ErrInjected
	}
}

// Freeze starts some work, and returns once that has come to its n-th call or has ended. That call and all
// later ones wait until wake is called, which returns when the work has ended. Then each passes through around.
func (c Calls) Freeze(n int, around func(Call) error, work func(around func(Call) error)) (wake func()) {
	frozen, woken, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var mu sync.Mutex
	go func() {
		defer close(ended)
		work(func(call Call) error {
			mu.Lock()
			if c.Counts(call) {
				if n--; n == 0 {
					close(frozen)
				}
			}
			waits := n <= 0
			mu.Unlock()
			if waits {
				<-woken
			}
			return around(call)
		})
	}()
	select {
	case <-frozen:
	case <-ended:
	}
	return sync.OnceFunc(func() {
		close(woken)
		<-ended
	})
}

// Plainly makes a call without a fault.
func Plainly(c Call) error { return c.Do() }
