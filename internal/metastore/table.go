package metastore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"sluice/internal/hivetable"
)

// changeTries bounds how often Ensure starts over because another client has changed the table too.
const changeTries = 8

// State is how a table compares with the wanted one.
type State struct {
	Exists         bool
	MissingColumns []string // of a table that exists; a struct's field is written as a.b
}

// Inspect changes nothing. It fails with a MisfitError if the table exists and does not fit, and also if its database is missing.
func (c *Catalog) Inspect(ctx context.Context, want *hivetable.Table) (state State, err error) {
	t, err := newTarget(want)
	if err != nil {
		return State{}, err
	}
	err = c.do(ctx, func(conn *connection) error {
		f, err := c.load(conn, t)
		if state = stateOf(f, err); err != nil || f != nil {
			return err
		}
		return c.checkDatabase(conn, t)
	})
	return state, err
}

// Ensure creates the table, or adds the columns that it and its partitions lack. It returns the state from before.
// It fails as Inspect does, and with a GrowthError when all else is done.
//
// Make the location first. A metastore that finds it missing makes it, and deletes it again, with all that has
// been put there meanwhile, if the call then fails, as that of the slower of two callers does.
func (c *Catalog) Ensure(ctx context.Context, want *hivetable.Table) (State, error) {
	t, err := newTarget(want)
	if err != nil {
		return State{}, err
	}
	e := ensuring{Catalog: c, t: t}
	if err := c.do(ctx, e.run); err != nil {
		return e.before, err
	}
	if err := c.growAllPartitions(ctx, t, e.last.table); err != nil {
		return e.before, err
	}
	if e.stunted != nil {
		return e.before, e.stunted
	}
	return e.before, nil
}

// load returns nil if the table is missing.
func (c *Catalog) load(conn *connection, t *target) (*fitting, error) {
	table, err := conn.getTable(t.database, t.name)
	if refused(err, "insert-only") { // which the metastore shows only to clients that can write such tables
		return nil, &MisfitError{Table: t.String(), Differences: []string{isTransactional}}
	} else if err != nil || table == nil {
		return nil, c.failed("read the table", t, err)
	}
	return t.fit(table)
}

func stateOf(f *fitting, err error) State {
	if f == nil {
		return State{Exists: errors.As(err, new(*MisfitError))}
	}
	return State{Exists: true, MissingColumns: f.missing}
}

func (c *Catalog) checkDatabase(conn *connection, t *target) error {
	exists, err := conn.hasDatabase(t.database)
	if err == nil && !exists {
		return fmt.Errorf("the metastore at %s has no database %[2]s, and sluice makes none; run CREATE DATABASE %[2]s, or name another in %s",
			c, t.database, c.variable("TABLE"))
	}
	return c.failed("read the database of", t, err)
}

// ensuring is one call of Ensure.
type ensuring struct {
	*Catalog
	t *target

	before        State
	last          *fitting // as it was last read
	hasRead       bool
	unconditional bool         // the metastore's database cannot compare a property
	stunted       *GrowthError // the metastore will not add some columns
}

// run reads the table and changes it, until it finds nothing to change. So each change is made on a table
// that was read just before, and one that another client has overwritten is made again.
func (e *ensuring) run(conn *connection) error {
	var failure error
	for try, failures := 0, 0; try < changeTries; try++ {
		f, err := e.load(conn, e.t)
		if e.last = f; !e.hasRead && (err == nil || errors.As(err, new(*MisfitError))) {
			e.before, e.hasRead = stateOf(f, err), true
		}
		if f != nil && e.stunted != nil {
			e.settleForLess(f)
		}
		switch {
		case err != nil, f != nil && !f.needsChange():
			return err
		case failures == 2: // one may be a race with another client, but not two
			return failure
		case f == nil:
			failure = e.create(conn)
		default:
			failure = e.alter(conn, f)
		}
		if refused(failure) {
			failures++
		} else if failure != nil {
			return failure
		}
	}
	return fmt.Errorf("the table %s has changed %d times while sluice added its columns; stop what else alters it", e.t, changeTries)
}

func (e *ensuring) create(conn *connection) error {
	if err := e.checkDatabase(conn, e.t); err != nil {
		return err
	}
	return e.failed("create the table", e.t, conn.createTable(e.t.definition(e.User)))
}

// alter returns nil also where the next try can do better.
func (e *ensuring) alter(conn *connection, f *fitting) error {
	table, sd := *f.table, *f.table.Sd
	table.Sd, table.Parameters, sd.Cols = &sd, f.properties, f.columns
	condition := f.table.Parameters[lastChange]
	previous, _ := strconv.ParseInt(condition, 10, 32) // zero if there is none
	table.Parameters[lastChange] = strconv.FormatInt(max(time.Now().Unix(), previous+1), 10)
	if e.unconditional {
		condition = ""
	}
	switch err := conn.alterTable(&table, condition); {
	case refused(err, conditionFailed):
	case refused(err, incompatibleTypes) && e.stunted == nil:
		e.stunted = &GrowthError{Table: e.t.String(), Columns: f.missing, Cause: err, Cure: nestedCure}
	case errors.As(err, new(*lengthError)):
		e.stunted = &GrowthError{Table: e.t.String(), Columns: f.missing, Cause: err, Cure: tooLongCure}
	case refused(err, cannotCompare) && condition != "":
		e.unconditional = true
	default:
		return e.failed("add columns to the table", e.t, err)
	}
	return nil
}

const nestedCure = "Hive 2 takes a new field in a struct for a change of type; set hive.metastore.disallow.incompatible.col.type.changes=false in the metastore"

// settleForLess takes out of a change what the metastore has refused.
func (e *ensuring) settleForLess(f *fitting) {
	if len(f.missing) > 0 {
		e.stunted.Columns = f.missing
	}
	if e.stunted.Cure == nestedCure {
		copy(f.columns, f.table.Sd.Cols) // which leaves the new ones at the end
	} else {
		f.columns, f.properties = f.table.Sd.Cols, f.table.Parameters
	}
}
