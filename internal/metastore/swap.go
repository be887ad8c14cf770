package metastore

import (
	"context"
	"errors"
	"fmt"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/rs/zerolog"
)

var (
	// ErrMoved means that an Iceberg table is gone, or no longer has the metadata file that a Swap starts from.
	ErrMoved = errors.New("the table has another metadata file by now")

	// ErrInDoubt marks the errors after which a change may have been made, or may yet be.
	ErrInDoubt = errors.New("it is unknown whether the metastore has made the change")

	// ErrNeedsLock means that a metastore cannot keep two commits apart without a lock.
	ErrNeedsLock = errors.New("its property " + lockEnabled + " is false, and this metastore cannot compare and swap; " +
		"unset the property, or use Hive 2.3.10 or 4 on a database that can compare a table's parameters")
)

func inDoubt(err error) error { return fmt.Errorf("%w; %w", err, ErrInDoubt) }

// unlockGrace is how long a commit may go on after its caller has given up, to hear its answer and release its lock.
const unlockGrace = 3 * time.Second

// Swap is a commit to an Iceberg table.
type Swap struct {
	From        string       // the metadata file that the table must have
	To          IcebergEntry // without columns, the table keeps its own
	Unlocked    bool         // the table's writers take no lock
	LockTimeout time.Duration
}

// SwapIceberg gives a table its next metadata file. After an error that is not ErrInDoubt, it has not done so.
// With both ErrInDoubt and ErrMoved it never will, and the table's log tells whether it has.
func (c *Catalog) SwapIceberg(ctx context.Context, swap Swap) error {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(unlockGrace, cancel) })()

	s := &swapping{Catalog: c, Swap: swap, t: swap.To.target(), caller: ctx}
	if !swap.Unlocked {
		s.lock = c.newLock(s.t, swap.LockTimeout, swap.To.MetadataFile)
		defer func() { s.lock.release(lasting, s.pending) }()
		if err := s.lock.acquire(ctx); err != nil {
			return err
		}
	}
	err := c.failed("commit to the table", s.t, c.do(lasting, s.run))
	if err != nil && (s.pending != "" || s.unverified) {
		return inDoubt(err)
	}
	return err
}

// swapping is one call of SwapIceberg.
type swapping struct {
	*Catalog
	Swap
	t      *target
	caller context.Context
	lock   *tableLock // nil if Unlocked

	pending    string // the metadata file, from when alter_table leaves until its answer is here
	unverified bool   // alter_table was refused, and the table has not been seen unchanged since
}

// run checks and alters the table. It may be repeated on another connection: an alter_table
// that has had no answer is never sent again, and any other only after all the checks.
func (s *swapping) run(conn *connection) error {
	for failure := error(nil); ; {
		table, err := conn.getTable(s.t.database, s.t.name)
		switch file := metadataFileOf(table); {
		case err != nil:
			return err
		case file == s.To.MetadataFile: // also after a refusal, since the metastore repeats calls by itself
			s.pending, s.unverified = "", false
			return nil
		case s.pending != "":
			return fmt.Errorf("the metastore at %s has not answered the commit to the table %s", s.Catalog, s.t)
		case file != s.From:
			return ErrMoved
		}
		if s.unverified = false; failure != nil && !s.settleForLess(failure) {
			if s.Unlocked && refused(failure, cannotCompare) {
				return ErrNeedsLock
			}
			return failure
		}
		if err := s.confirm(conn, table); err != nil {
			return err
		}
		if failure = s.alter(conn, table); !refused(failure) {
			return failure
		}
	}
}

// settleForLess takes out of the next try what the metastore has refused, if the commit can do without it.
func (s *swapping) settleForLess(failure error) bool {
	if refused(failure, cannotCompare) && !s.Unlocked {
		return s.failsConditions.CompareAndSwap(false, true)
	}
	if s.To.Columns == nil || !refused(failure, incompatibleTypes) && !errors.As(failure, new(*lengthError)) {
		return false
	}
	zerolog.Ctx(s.caller).Warn().Err(failure).Stringer("table", s.t).Msg("the metastore goes on showing the table's old columns, which readers do not use; " +
		"other writers may fail on that, unless it has hive.metastore.disallow.incompatible.col.type.changes=false and takes a type of that length")
	s.To.Columns = nil
	return true
}

// confirm makes sure that nobody else can commit between the reading of a table and the change to it.
func (s *swapping) confirm(conn *connection, table *hms.Table) error {
	if s.lock != nil {
		return s.lock.renew(func() error { return conn.heartbeat(s.lock.id) })
	}
	if s.checksConditions.Load() {
		return nil
	}
	// A metastore that does not know conditions ignores them in silence. So this asks for
	// a change that every version refuses, on a false condition, which is checked first.
	probe := *table
	probe.PartitionKeys = append([]*hms.FieldSchema{{Name: "probe_of_sluice", Type: "string"}}, table.PartitionKeys...)
	err := conn.alterTableIf(s.Timeout, &probe, metadataLocation, "none")
	if s.checksConditions.Store(refused(err, conditionFailed)); refused(err, conditionFailed) {
		return nil
	} else if err == nil || refused(err, "partition keys") {
		return ErrNeedsLock
	}
	return err
}

func (s *swapping) alter(conn *connection, table *hms.Table) error {
	s.To.setParameters(table)
	table.Parameters[previousLocation] = s.From
	if s.To.Columns != nil {
		table.Sd.Cols = s.To.fields()
	}
	condition := s.From
	if !s.Unlocked && s.failsConditions.Load() {
		condition = ""
	}
	var withheld error
	conn.transport.mayWrite = func() error {
		if withheld = s.caller.Err(); withheld == nil && s.lock != nil {
			withheld = s.lock.checkFresh()
		}
		if withheld == nil {
			s.pending = s.To.MetadataFile
		}
		return withheld
	}
	err := conn.alterTableIf(s.Timeout, table, metadataLocation, condition)
	if conn.transport.mayWrite = nil; withheld != nil {
		return withheld
	} else if err == nil || refused(err) {
		s.pending, s.unverified = "", err != nil
	}
	return err
}
