package chaos

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// victim is what faults befall, one at a time.
type victim struct {
	*local.Process       // nil for a member
	link           *link // nil for a server
	held           sync.Mutex
}

func (v *victim) ended() bool { return v.Process != nil && !v.Running() }

// storm runs its faults side by side, and returns when all are healed and every server serves.
func (r *run) storm(faults []fault) {
	var storm errgroup.Group
	for _, f := range faults {
		storm.Go(func() error {
			time.Sleep(f.at)
			v := r.victims[f.target]
			v.held.Lock()
			defer v.held.Unlock()
			if err := r.inflict(f, v); err != nil {
				return fmt.Errorf("%s: %w", f, err)
			}
			return nil
		})
	}
	harness.Must(r.t, storm.Wait())
	r.requireRunning()
	harness.Must(r.t, local.StartAll(r.kafka.Brokers...))
	harness.Must(r.t, r.hdfs.AwaitWritable())
}

func (r *run) requireRunning() {
	for target, v := range r.victims {
		if v.ended() {
			r.t.Fatalf("%s ended by itself: %s", target, v.Wait())
		}
	}
}

func (r *run) inflict(f fault, v *victim) (err error) {
	if v.ended() {
		return fmt.Errorf("it had ended by itself: %s", v.Wait())
	}
	what := f.String()
	var strike, heal func()
	switch f.harm {
	case kill:
		strike, heal = v.Kill, func() { err = v.Launch() }
	case freeze:
		strike, heal = v.Freeze, v.Thaw
	case safeMode:
		strike, heal = func() { err = r.setSafeMode("enter") }, func() { err = r.setSafeMode("leave") }
	case cut, blackHole:
		name, proxies := v.link.pick(f)
		each := func(do func(*harness.Proxy)) func() {
			return func() {
				for _, proxy := range proxies {
					do(proxy)
				}
			}
		}
		what, strike, heal = what+" from "+name, each((*harness.Proxy).Cut), each((*harness.Proxy).Heal)
		if f.harm == blackHole {
			strike = each((*harness.Proxy).BlackHole)
		}
	}
	if v.link == nil {
		strike()
	} else if v.link.aim(f.steps, strike) {
		what += ", inside a commit"
		r.aimed.Add(1)
	}
	if err != nil {
		return err
	}
	r.faults.Add(1)
	r.logf("%s", what)
	time.Sleep(f.lasts)
	heal()
	return err
}

// setSafeMode tries again while the NameNode is still starting.
func (r *run) setSafeMode(action string) (err error) {
	for deadline := time.Now().Add(harness.Patience); time.Now().Before(deadline); {
		if err = r.hdfs.NameNodes[0].Start(); err != nil {
			break
		}
		if _, err = r.hdfs.DFSAdmin("-safemode", action); err == nil {
			break
		}
	}
	return err
}
