package metastore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/rs/zerolog"

	"sluice/internal/backoff"
)

const (
	// agentPrefix marks sluice's locks. The holder's time-out follows, and a digest of the metadata file that it commits.
	agentPrefix = "sluice "

	// maxSilence is well below the five minutes after which a metastore's housekeeping takes a lock away.
	maxSilence = time.Minute
)

// tableLock is the exclusive lock that one commit takes on an Iceberg table.
//
// A lock outlives its holder, so a writer breaks one of sluice's that has had no heartbeat for its time-out. Its holder
// may only be slow. So that one gives up for good once it has been silent for half as long, even if the lock is still
// there: another may have seen the silence, and be about to break it.
type tableLock struct {
	*Catalog
	t       *target
	timeout time.Duration
	agent   string

	requests int       // each may have made a lock, whether its answer came or not
	id       int64     // of the last one that was answered
	beat     time.Time // when the last heartbeat that was answered left
}

func (c *Catalog) newLock(t *target, timeout time.Duration, metadataFile string) *tableLock {
	return &tableLock{Catalog: c, t: t, timeout: timeout, agent: agentPrefix + timeout.String() + " " + digest(metadataFile)}
}

func digest(metadataFile string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(metadataFile)))
}

// acquire waits for the lock, for about as long as a call may take.
func (l *tableLock) acquire(ctx context.Context) error {
	var held bool
	err := l.do(ctx, func(conn *connection) (err error) {
		l.requests, l.beat = l.requests+1, time.Now()
		l.id, held, err = conn.lock(l.t, l.agent)
		return err
	})
	if refused(err) || err != nil && l.requests > 1 && ctx.Err() == nil { // some versions hang up in place of an answer
		return fmt.Errorf("the metastore at %s gives no lock on the table %s: %w; if its database lacks the table HIVE_LOCKS, set it up with schematool, "+
			"or on Hive 2.3.10 and 4 give the table the property %s=false", l, l.t, err, lockEnabled)
	}
	deadline, pause := time.Now().Add(l.Timeout), backoff.Backoff{Least: 10 * time.Millisecond, Most: min(l.timeout/10, 500*time.Millisecond)}
	for err == nil && !held {
		var ahead []*hms.ShowLocksResponseElement
		err = l.do(ctx, func(conn *connection) (err error) {
			if ahead, err = l.breakAbandoned(conn); err != nil {
				return err
			}
			return l.renew(func() (err error) { held, err = conn.checkLock(l.id); return err })
		})
		switch {
		case err != nil, held:
		case time.Now().After(deadline):
			err = l.stillLocked(ahead)
		case !backoff.Sleep(ctx, pause.Jittered()):
			err = ctx.Err()
		}
	}
	return err
}

// renew makes a call that counts as a heartbeat.
func (l *tableLock) renew(call func() error) error {
	sent := time.Now()
	err := call()
	if refused(err) {
		return fmt.Errorf("sluice has lost its lock on the table %s, and has not committed: %s", l.t, err.Error())
	} else if err = cmp.Or(err, l.checkFresh()); err == nil {
		l.beat = sent
	}
	return err
}

// checkFresh fails if the lock may be about to be broken. The monotonic clock stands still
// while a machine is suspended, and the wall clock may be set back, so it asks both.
func (l *tableLock) checkFresh() error {
	now := time.Now()
	if silence := max(now.Sub(l.beat), now.Round(0).Sub(l.beat)); silence > min(l.timeout/2, maxSilence) {
		return fmt.Errorf("sluice has not committed to the table %s, since its lock had no heartbeat for %s and another writer may take it; "+
			"if the process was not frozen, check the metastore's speed, or raise %s", l.t, silence.Round(time.Millisecond), l.variable("TABLE_LOCK_TIMEOUT"))
	}
	return nil
}

// breakAbandoned removes those of sluice's locks on the table that no commit will use, and returns the others that are before ours.
func (l *tableLock) breakAbandoned(conn *connection) (ahead []*hms.ShowLocksResponseElement, err error) {
	locks, err := conn.showLocks(l.t)
	own := slices.IndexFunc(locks, func(lock *hms.ShowLocksResponseElement) bool { return lock.Lockid == l.id })
	if err != nil || own < 0 {
		return nil, err
	}
	table, err := conn.getTable(l.t.database, l.t.name)
	if err != nil {
		return nil, err
	}
	now := locks[own].Lastheartbeat // by the metastore's clock, and no later than the truth
	for _, lock := range locks {
		timeout, commits, isSluice := parseAgent(lock.GetAgentInfo())
		silence := time.Duration(now-lock.Lastheartbeat) * time.Millisecond
		switch {
		case lock.Lockid == l.id:
		case lock.GetAgentInfo() == l.agent, // from a request whose answer was lost
			isSluice && commits == digest(metadataFileOf(table)): // its commit has been made
			err = conn.unlock(lock.Lockid)
		case isSluice && silence >= max(timeout, l.timeout):
			if err = conn.unlock(lock.Lockid); err == nil {
				zerolog.Ctx(conn.ctx).Warn().Stringer("table", l.t).Msgf("broke %s, which had no heartbeat for %s", describeLock(lock), silence)
			}
		case lock.Lockid < l.id:
			ahead = append(ahead, lock)
		}
		if err != nil {
			return nil, err
		}
	}
	return ahead, nil
}

func parseAgent(agent string) (timeout time.Duration, commits string, isSluice bool) {
	rest, isSluice := strings.CutPrefix(agent, agentPrefix)
	text, commits, _ := strings.Cut(rest, " ")
	timeout, err := time.ParseDuration(text)
	return timeout, commits, isSluice && err == nil
}

func describeLock(lock *hms.ShowLocksResponseElement) string {
	return fmt.Sprintf("lock %d of %s on %s (%s)", lock.Lockid, lock.User, lock.Hostname, lock.GetAgentInfo())
}

func (l *tableLock) stillLocked(ahead []*hms.ShowLocksResponseElement) error {
	if len(ahead) == 0 {
		return fmt.Errorf("the table %s is still locked after %s; look for a lock on its database with SHOW LOCKS", l.t, l.Timeout)
	}
	first := slices.MinFunc(ahead, func(a, b *hms.ShowLocksResponseElement) int { return cmp.Compare(a.Lockid, b.Lockid) })
	cure := "sluice breaks no other program's lock, so if that one has died, let the metastore's housekeeping time it out, or delete it from HIVE_LOCKS"
	if timeout, _, isSluice := parseAgent(first.GetAgentInfo()); isSluice {
		cure = fmt.Sprintf("that is sluice's, and is broken once it has had no heartbeat for %s (%s)", max(timeout, l.timeout), l.variable("TABLE_LOCK_TIMEOUT"))
	}
	return fmt.Errorf("the table %s is still locked after %s, by %s; %s", l.t, l.Timeout, describeLock(first), cure)
}

// release gives up every lock that the requests have made. If it cannot, it goes on trying in the background.
//
// Pending is the metadata file of an alter_table that has had no answer, or empty. That call may yet arrive, and would
// undo the commit of the lock's next holder. So the lock then stays until the table has the file, or the lock has timed out.
func (l *tableLock) release(ctx context.Context, pending string) {
	if l.requests == 0 {
		return
	}
	timedOut := time.Now().Add(l.timeout)
	free := func(conn *connection) error {
		if pending != "" && time.Now().Before(timedOut) {
			if table, err := conn.getTable(l.t.database, l.t.name); err != nil || metadataFileOf(table) != pending {
				return cmp.Or(err, ErrInDoubt)
			}
		}
		return l.unlockAll(conn)
	}
	if err := l.do(ctx, free); err == nil || refused(err) && l.id == 0 { // it has no locks at all
		return
	}
	go func() {
		pause := backoff.Backoff{Least: 100 * time.Millisecond, Most: min(l.timeout/4, 10*time.Second)}
		for backoff.Sleep(l.closed, pause.Next()) {
			late, err := time.Since(timedOut) > l.timeout, l.do(l.closed, free)
			if err == nil {
				return
			} else if late {
				zerolog.Ctx(ctx).Warn().Err(err).Stringer("table", l.t).Msg("cannot release the table's lock; sluice's next commit will break it")
				return
			}
		}
	}()
}

func (l *tableLock) unlockAll(conn *connection) error {
	if l.requests == 1 && l.id != 0 {
		return conn.unlock(l.id)
	}
	locks, err := conn.showLocks(l.t)
	for _, lock := range locks {
		if err == nil && lock.GetAgentInfo() == l.agent {
			err = conn.unlock(lock.Lockid)
		}
	}
	return err
}
