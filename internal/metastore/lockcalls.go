package metastore

import (
	"errors"
	"os"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
)

// callOnLocks is call for those that do not declare the metastore's own exception, which then arrives as Thrift's.
func (c *connection) callOnLocks(method string, args, result thrift.TStruct) error {
	err := c.call(method, args, result)
	if internal := thrift.TApplicationException(nil); errors.As(err, &internal) && internal.TypeId() == thrift.INTERNAL_ERROR {
		return &refusal{internal.Error()}
	}
	return err
}

// lock asks for a table's exclusive lock as Iceberg's Java library does. Each call makes a new one.
func (c *connection) lock(t *target, agent string) (id int64, held bool, err error) {
	component, request := hms.NewLockComponent(), hms.NewLockRequest()
	component.Type, component.Level, component.Dbname, component.Tablename = hms.LockType_EXCLUSIVE, hms.LockLevel_TABLE, t.database, &t.name
	request.Component, request.User, request.AgentInfo = []*hms.LockComponent{component}, c.dialer.User, agent
	if request.Hostname, _ = os.Hostname(); request.Hostname == "" {
		request.Hostname = "unknown"
	}
	var r hms.ThriftHiveMetastoreLockResult
	err = c.callOnLocks("lock", &hms.ThriftHiveMetastoreLockArgs{Rqst: request}, &r)
	if err = errors.Join(err, thrown(r.O1), thrown(r.O2)); err != nil {
		return 0, false, err
	} else if r.Success == nil {
		return 0, false, &linkError{errors.New("its answer to lock is empty")}
	}
	return r.Success.Lockid, r.Success.State == hms.LockState_ACQUIRED, nil
}

// checkLock grants a waiting lock if its turn has come, and counts as its heartbeat.
func (c *connection) checkLock(id int64) (held bool, err error) {
	var r hms.ThriftHiveMetastoreCheckLockResult
	err = c.callOnLocks("check_lock", &hms.ThriftHiveMetastoreCheckLockArgs{Rqst: &hms.CheckLockRequest{Lockid: id}}, &r)
	return r.Success != nil && r.Success.State == hms.LockState_ACQUIRED, errors.Join(err, thrown(r.O1), thrown(r.O2), thrown(r.O3))
}

func (c *connection) heartbeat(id int64) error {
	var r hms.ThriftHiveMetastoreHeartbeatResult
	err := c.callOnLocks("heartbeat", &hms.ThriftHiveMetastoreHeartbeatArgs{Ids: &hms.HeartbeatRequest{Lockid: &id, Txnid: new(int64)}}, &r)
	return errors.Join(err, thrown(r.O1), thrown(r.O2), thrown(r.O3))
}

// unlock succeeds if the lock is gone already.
func (c *connection) unlock(id int64) error {
	var r hms.ThriftHiveMetastoreUnlockResult
	err := c.callOnLocks("unlock", &hms.ThriftHiveMetastoreUnlockArgs{Rqst: &hms.UnlockRequest{Lockid: id}}, &r)
	return errors.Join(err, thrown(r.O2))
}

// showLocks returns the locks on a table, held and waiting.
func (c *connection) showLocks(t *target) ([]*hms.ShowLocksResponseElement, error) {
	var r hms.ThriftHiveMetastoreShowLocksResult
	err := c.callOnLocks("show_locks", &hms.ThriftHiveMetastoreShowLocksArgs{Rqst: &hms.ShowLocksRequest{Dbname: &t.database, Tablename: &t.name}}, &r)
	if err != nil || r.Success == nil {
		return nil, err
	}
	return r.Success.Locks, nil
}
