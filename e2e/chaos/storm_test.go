package chaos

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// victim is what faults befall, one at a time.
type victim struct {
	*local.Process       // nil for a member
	link           *link // nil for a server, except the metastore
	held           sync.Mutex
}

func (v *victim) ended() bool { return v.Process != nil && !v.Running() }

// storm deals a deck, and returns when all its faults are healed and every server serves.
func (r *run) storm(d deck, random *rand.Rand) {
	var overlapping, closing errgroup.Group
	for _, f := range plan(random, d.cards, r.population, r.beat) {
		f.sparesHDFS = d.sparesHDFS
		overlapping.Go(func() error {
			time.Sleep(f.at)
			return r.inflictInTurn(f)
		})
	}
	harness.Must(r.t, overlapping.Wait())
	r.awaitServers()

	byTarget := map[target][]fault{}
	for _, f := range plan(random, d.closing, r.population, r.beat) {
		f.closing = true
		byTarget[f.target] = append(byTarget[f.target], f)
	}
	for _, faults := range byTarget {
		closing.Go(func() error { return r.inflictInTurn(faults...) })
	}
	harness.Must(r.t, closing.Wait())
	r.requireRunning()
}

func (r *run) inflictInTurn(faults ...fault) error {
	for _, f := range faults {
		if err := r.inflict(f); err != nil {
			return fmt.Errorf("%s: %w", f, err)
		}
	}
	return nil
}

func (r *run) awaitServers() {
	r.requireRunning()
	harness.Must(r.t, local.StartAll(r.kafka.Brokers...))
	harness.Must(r.t, r.hdfs.AwaitWritable())
	if r.table != "" {
		harness.Must(r.t, r.metastore.Start())
	}
}

func (r *run) requireRunning() {
	for target, v := range r.victims {
		if v.ended() {
			r.t.Fatalf("%s ended by itself: %s", target, v.Wait())
		}
	}
}

// patience is how long a fault waits for its step. A keeper may first have to take over from the last.
func (f fault) patience() time.Duration {
	if f.closing {
		return 20 * time.Second
	}
	return 5 * time.Second
}

// inflict strikes, at a step if one comes soon, and heals.
func (r *run) inflict(f fault) error {
	var v *victim
	var b blow
	var aimed bool
	if f.target.role == keeper {
		aimed = r.keeping.aim(f.steps, f.patience(), func(l *link) bool {
			if v = r.workerOf(l); !v.held.TryLock() { // another fault has it
				return false
			}
			b = r.strike(f, v)
			return true
		})
		if !aimed {
			v = r.workerOf(r.keeping.latest())
			v.held.Lock()
		}
	} else {
		v = r.victims[f.target]
		v.held.Lock()
		aimed = v.link != nil && v.link.commits.aim(f.steps, f.patience(), func(*link) bool {
			b = r.strike(f, v)
			return true
		})
	}
	defer v.held.Unlock()
	if !aimed {
		b = r.strike(f, v)
	}
	if b.err != nil {
		return b.err
	}
	if aimed {
		b.what += ", inside a commit"
	}
	r.logf("%s", b.what)
	r.tally.add(f, aimed)
	time.Sleep(f.lasts)
	return b.heal()
}

// workerOf returns the worker that has a link, or else the first.
func (r *run) workerOf(l *link) *victim {
	for _, v := range r.victims {
		if l != nil && v.link == l {
			return v
		}
	}
	return r.victims[target{worker, 0}]
}

// blow is a fault that has struck.
type blow struct {
	what string
	heal func() error
	err  error
}

func (r *run) strike(f fault, v *victim) blow {
	if v.ended() {
		return blow{err: fmt.Errorf("%s had ended by itself: %s", v.Name, v.Wait())}
	}
	b := blow{what: f.String()}
	switch f.harm {
	case kill:
		v.Kill()
		b.heal = v.Launch
	case freeze:
		v.Freeze()
		b.heal = func() error { v.Thaw(); return nil }
	case safeMode:
		b.err, b.heal = r.setSafeMode("enter"), func() error { return r.setSafeMode("leave") }
	case cut, blackHole:
		name, proxies := v.link.pick(f)
		each := func(do func(*harness.Proxy)) {
			for _, proxy := range proxies {
				do(proxy)
			}
		}
		each(map[harm]func(*harness.Proxy){cut: (*harness.Proxy).Cut, blackHole: (*harness.Proxy).BlackHole}[f.harm])
		b.what, b.heal = b.what+" from "+name, func() error { each((*harness.Proxy).Heal); return nil }
	}
	if f.target.role == keeper {
		b.what += ", which is " + v.Name
	}
	return b
}

// tally counts the faults that have struck.
type tally struct {
	faults, aimed atomic.Int64
	inKeeper      atomic.Int64 // aimed at a merge or a batch
	ofMetastore   atomic.Int64
}

func (t *tally) add(f fault, aimed bool) {
	count := func(n *atomic.Int64, counts bool) {
		if counts {
			n.Add(1)
		}
	}
	t.faults.Add(1)
	count(&t.aimed, aimed)
	count(&t.inKeeper, aimed && f.target.role == keeper)
	count(&t.ofMetastore, f.target.role == metastore)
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
