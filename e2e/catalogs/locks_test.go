package catalogs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/catalog/catalogtest"
)

const (
	shortLock = 3 * time.Second
	alter     = "alter_table_with_environment_context"
)

func (s hiveScene) locks() (locks []*hms.ShowLocksResponseElement) {
	s.server.Do(s, func(c *hms.ThriftHiveMetastoreClient) error {
		shown, err := c.ShowLocks(s.Context(), &hms.ShowLocksRequest{Dbname: new("default"), Tablename: new(nameOf(s.base.Ref))})
		if err == nil {
			locks = shown.Locks
		}
		return err
	})
	return locks
}

func (s hiveScene) requireLocks(want int) {
	s.Helper()
	if locks := s.locks(); len(locks) != want {
		s.Fatalf("the table has the locks %v, want %d", locks, want)
	}
}

// lockAsJava takes the lock that Iceberg's Java library does.
func (s hiveScene) lockAsJava() (unlock func()) {
	component := hms.NewLockComponent()
	component.Type, component.Level, component.Dbname, component.Tablename = hms.LockType_EXCLUSIVE, hms.LockLevel_TABLE, "default", new(nameOf(s.base.Ref))
	var lock *hms.LockResponse
	s.server.Do(s, func(c *hms.ThriftHiveMetastoreClient) (err error) {
		lock, err = c.Lock(s.Context(), &hms.LockRequest{Component: []*hms.LockComponent{component}, User: "spark", Hostname: "driver", AgentInfo: "Iceberg-1"})
		return err
	})
	return func() {
		s.server.Do(s, func(c *hms.ThriftHiveMetastoreClient) error {
			return c.Unlock(s.Context(), &hms.UnlockRequest{Lockid: lock.Lockid})
		})
	}
}

// fault is called at one point of a call. If it returns false, the connection is closed there.
type fault func(client net.Conn) bool

// faulty returns the address of a link that has faults in the first call of a method, and the count of those calls.
func (s hiveScene) faulty(method string, beforeRequest, beforeAnswer fault) (string, *atomic.Int32) {
	calls, name := new(atomic.Int32), append([]byte{byte(len(method))}, method...)
	return harness.NewRelay(s, local.FreeAddr(), s.server.Addr, func(client, server net.Conn) {
		var isFirst atomic.Bool
		harness.Both(client, server,
			carry(server, client, func(request []byte) bool {
				const nameAt = 7 // the last byte of its length, in Thrift's binary protocol
				if len(request) < nameAt || !bytes.HasPrefix(request[nameAt:], name) || calls.Add(1) > 1 {
					return true
				}
				isFirst.Store(true)
				return beforeRequest == nil || beforeRequest(client)
			}),
			carry(client, server, func([]byte) bool { return !isFirst.Swap(false) || beforeAnswer == nil || beforeAnswer(client) }))
	}).Addr, calls
}

// carry is one direction of a relay. It ends when some bytes may not pass.
func carry(to, from net.Conn, passes func([]byte) bool) func() {
	return func() {
		for buffer := make([]byte, 1<<16); ; {
			n, err := from.Read(buffer)
			if err != nil || !passes(buffer[:n]) {
				return
			}
			_, _ = to.Write(buffer[:n]) // the next read fails too
		}
	}
}

func hangUp(net.Conn) bool { return false }

func commitsWithoutLock(s hiveScene) {
	s.must(s.catalog.Commit(s.Context(), s.base, nil, catalogtest.Set("engine.hive.lock-enabled", "false")))
	s.lockAsJava()
	if s.server.version == local.Hive3 {
		requireUnfit(s, s.commit(s.catalog, "us"), "engine.hive.lock-enabled", "cannot compare and swap")
		s.requireTable("", 2)
		if keys := s.server.Table(s, s.base.Name).PartitionKeys; len(keys) > 0 {
			s.Errorf("the table has got the keys %v", keys)
		}
		return
	}
	harness.Must(s, s.commit(s.catalog, "us"))
	addr, _ := s.faulty(alter, func(net.Conn) bool { return s.commit(s.catalog, "another") == nil }, nil)
	if err := s.commit(s.closing(openHive(s.root, addr, harness.Patience, time.Hour)), "overtaken"); !errors.Is(err, catalog.ErrConflict) {
		s.Fatalf("got %v, want a conflict", err)
	}
	s.requireTable("another", 4)
}

func foreignLockStays(s hiveScene) {
	unlock := s.lockAsJava()
	impatient := s.closing(openHive(s.root, s.server.Addr, shortLock+time.Second, shortLock))
	requireError(s, s.commit(impatient, "us"), "still locked", "of spark on driver (Iceberg-1)")
	s.requireLocks(1)
	s.requireTable("", 1)

	done := make(chan error)
	go func() { done <- s.commit(s.catalog, "us") }()
	harness.Until(s, "the commit waits", func() bool { return len(s.locks()) == 2 })
	unlock()
	harness.Must(s, <-done)
	s.requireLocks(0)
}

func cancelledWaiterUnlocks(s hiveScene) {
	s.lockAsJava()
	ctx, cancel := context.WithCancel(s.Context())
	for _, end := range []func(){cancel, s.catalog.Close} {
		done := make(chan error)
		go func() {
			_, err := s.catalog.Commit(ctx, s.base, nil, catalogtest.Set("by", "us"))
			done <- err
		}()
		harness.Until(s, "the commit waits", func() bool { return len(s.locks()) == 2 })
		end()
		if err := <-done; !errors.Is(err, context.Canceled) {
			s.Fatal(err)
		}
		s.requireLocks(1)
		ctx = s.Context()
	}
}

func lostAnswersLeaveNoLock(s hiveScene) {
	addr, _ := s.faulty("lock", nil, hangUp)
	requireError(s, s.commit(s.closing(openHive(s.root, addr, harness.Patience, time.Hour)), "us"), "cannot reach")
	s.requireLocks(0)
	for i, method := range []string{"lock", "heartbeat", alter, "unlock"} {
		addr, calls := s.faulty(method, nil, hangUp)
		c := s.closing(openHive(s.root, addr, harness.Patience, time.Hour))
		s.must(c.Load(s.Context(), s.base.Ref)) // the client tries again only where a connection that it had is closed
		harness.Must(s, s.commit(c, method))
		s.requireTable(method, i+2)
		s.requireLocks(0)
		if n := calls.Load(); n == 0 || method == alter && n > 1 {
			s.Errorf("%s was sent %d times", method, n)
		}
	}
}

// An alter_table that is still on its way would undo the next commit, if that could take the lock.
func lateRequestKeepsItsLock(s hiveScene) {
	arrive := make(chan struct{})
	addr, calls := s.faulty(alter, func(client net.Conn) bool { client.Close(); <-arrive; return true }, nil)
	requireError(s, s.commit(s.closing(openHive(s.root, addr, harness.Patience, time.Hour)), "late"), "unknown whether")
	s.requireTable("", 2)
	s.requireLocks(1)
	close(arrive)
	harness.Until(s, "the lock is released", func() bool { return len(s.locks()) == 0 })
	if s.requireTable("late", 2); calls.Load() != 1 {
		s.Errorf("the commit was sent %d times", calls.Load())
	}
}

// writerVariable makes the test's binary a writer, which commits once and prints its error.
const writerVariable = "CATALOGS_TEST_WRITER"

func runWriter(addr, dir string, ref catalog.Ref) {
	c := openHive(rootAt(dir), addr, harness.Patience, shortLock)
	defer c.Close()
	base, err := c.Load(context.Background(), ref)
	if err == nil {
		_, err = c.Commit(context.Background(), base, nil, catalogtest.Set("by", "the writer"))
	}
	fmt.Print(err)
}

// signalWriter starts a writer, and sends it a signal just before it gets its first answer to a method.
func (s hiveScene) signalWriter(method string, signal syscall.Signal) (*exec.Cmd, *strings.Builder) {
	process, signalled, output := make(chan *os.Process, 1), make(chan error, 1), new(strings.Builder)
	addr, _ := s.faulty(method, nil, func(net.Conn) bool {
		signalled <- (<-process).Signal(signal)
		time.Sleep(100 * time.Millisecond) // for the signal to reach each thread
		return true
	})
	writer := exec.CommandContext(s.Context(), os.Args[0], addr, s.root.Path("."), s.base.Name, s.base.Dir)
	writer.Env, writer.Stdout = append(os.Environ(), writerVariable+"=true"), output
	harness.Must(s, writer.Start())
	s.Cleanup(func() { _ = writer.Wait() }) // the context kills it
	process <- writer.Process
	select {
	case err := <-signalled:
		harness.Must(s, err)
	case <-time.After(harness.Patience):
		s.Fatalf("the writer has not called %s", method)
	}
	return writer, output
}

func deadWritersLocksAreBroken(s hiveScene) {
	s.signalWriter("heartbeat", syscall.SIGKILL)
	s.signalWriter("lock", syscall.SIGKILL)
	s.requireLocks(2) // one is held, and one waits
	requireError(s, s.commit(s.closing(openHive(s.root, s.server.Addr, time.Second, time.Hour)), "us"), "still locked", "TABLE_LOCK_TIMEOUT")
	harness.Must(s, s.commit(s.closing(openHive(s.root, s.server.Addr, harness.Patience, shortLock)), "us"))
	s.requireLocks(0)
}

func finishedLockIsBrokenAtOnce(s hiveScene) {
	s.signalWriter(alter, syscall.SIGKILL)
	s.requireLocks(1)
	s.requireTable("the writer", 2)
	harness.Must(s, s.commit(s.catalog, "us")) // whose time-out is an hour
	s.requireLocks(0)
}

func frozenHolderDoesNotCommit(s hiveScene) {
	writer, output := s.signalWriter("heartbeat", syscall.SIGSTOP)
	harness.Must(s, s.commit(s.closing(openHive(s.root, s.server.Addr, harness.Patience, shortLock)), "us"))
	harness.Must(s, writer.Process.Signal(syscall.SIGCONT))
	harness.Must(s, writer.Wait())
	requireError(s, errors.New(output.String()), "has not committed", "had no heartbeat")
	s.requireTable("us", 2)
	s.requireLocks(0)
}
