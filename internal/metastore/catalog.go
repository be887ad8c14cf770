// Package metastore keeps a sink's table and its partitions in a Hive metastore, from Hive 2.3 to 4.0.
// For an Iceberg table it keeps the name of the metadata file instead, and knows nothing else of that format.
// It only adds columns, never drops a table, and never has the metastore delete a file.
package metastore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sluice/sinks/storage/kerberos"
)

// DefaultTimeout is the Timeout of Options that have none.
const DefaultTimeout = 30 * time.Second

// Options say how a metastore is reached.
type Options struct {
	Addresses []string      // of one metastore's servers, as thrift://host:port
	Timeout   time.Duration // for connecting, and for each call
	TLS       *tls.Config   // nil for none
	Principal string        // the metastore's, such as hive/_HOST; it turns Kerberos on
	Login     kerberos.Options
	User      string // without Kerberos; $HADOOP_USER_NAME or the process's user if empty
	Prefix    string // of the variables that errors name, such as SLUICE_SINK_LAKE_
}

// Catalog is a client of one metastore. It is safe for concurrent use: callers take turns on its one connection.
type Catalog struct {
	dialer
	servers []string // as host:port
	closed  context.Context
	close   context.CancelFunc

	turn    chan struct{} // held while using the next two
	current int           // the server that worked last
	conn    *connection   // to it, or nil

	// settled has, for a table's name, the columns that all its partitions were last seen to have.
	settled sync.Map

	// What is known of the metastore's conditions on alter_table.
	checksConditions, failsConditions atomic.Bool
}

// New checks the options, without using the network.
func New(o Options) (_ *Catalog, err error) {
	o.Timeout = cmp.Or(o.Timeout, DefaultTimeout)
	c := &Catalog{dialer: dialer{Options: o}, turn: make(chan struct{}, 1)}
	if len(o.Addresses) == 0 {
		return nil, errors.New("no address is given; write it as thrift://host:9083")
	}
	for _, address := range o.Addresses {
		server, err := ParseAddress(address)
		if err != nil {
			return nil, err
		}
		c.servers = append(c.servers, server)
	}
	if o.Principal != "" {
		if err := CheckPrincipal(o.Principal); err != nil {
			return nil, err
		}
		if c.login, err = kerberos.Load(o.Login); err != nil {
			return nil, err
		}
		c.User = strings.FieldsFunc(c.login.Principal(), func(r rune) bool { return r == '/' || r == '@' })[0]
	} else if c.User = cmp.Or(o.User, os.Getenv("HADOOP_USER_NAME")); c.User == "" {
		me, err := user.Current()
		if err != nil {
			return nil, fmt.Errorf("this process's user has no name to act under in the metastore (%w); set HADOOP_USER_NAME", err)
		}
		c.User = me.Username
	}
	c.closed, c.close = context.WithCancel(context.Background())
	return c, nil
}

// Close ends the calls under way, and fails all later ones.
func (c *Catalog) Close() {
	c.close()
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.disconnect()
	if c.login != nil {
		c.login.Close()
	}
}

// String returns the addresses.
func (c *Catalog) String() string { return "thrift://" + strings.Join(c.servers, ",thrift://") }

// do runs some calls on the server that worked last, and on each other one in turn while they fail to reach it.
// So the work must be harmless when it is repeated.
func (c *Catalog) do(ctx context.Context, work func(*connection) error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	either, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.closed, cancel)()

	var failures []string
	for len(failures) < len(c.servers) && c.closed.Err() == nil {
		wasOpen := c.conn != nil
		err := c.try(either, work)
		var broken *linkError
		if !errors.As(err, &broken) {
			return err
		}
		c.disconnect()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// A connection that was closed while it was idle says nothing about its server.
		if !wasOpen || !isHangUp(err) {
			failures = append(failures, "thrift://"+c.servers[c.current]+": "+err.Error())
			c.current = (c.current + 1) % len(c.servers)
		}
	}
	if c.closed.Err() != nil {
		return errors.New("the metastore's client is closed")
	}
	return errors.New("cannot reach the metastore at " + strings.Join(failures, "; nor at "))
}

func (c *Catalog) try(ctx context.Context, work func(*connection) error) (err error) {
	if c.conn == nil {
		if c.conn, err = c.dial(ctx, c.servers[c.current]); err != nil {
			return &linkError{err}
		}
	}
	c.conn.ctx = ctx
	return work(c.conn)
}

func (c *Catalog) disconnect() {
	if c.conn != nil {
		c.conn.socket.Close()
		c.conn = nil
	}
}
