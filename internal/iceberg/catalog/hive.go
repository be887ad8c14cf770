package catalog

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"sluice/internal/metastore"
	"sluice/sinks/rootdir"
)

// lockEnabled is the property with which a table's writers agree to take no lock.
const lockEnabled = "engine.hive.lock-enabled"

// hive keeps the name of each table's metadata file in a Hive metastore, as Java's HiveCatalog does.
type hive struct {
	metadataFiles
	client      *metastore.Catalog
	lockTimeout time.Duration

	closed     context.Context
	close      context.CancelFunc
	committing sync.RWMutex // commits share it, so that Close can let them release their locks
}

// NewHive returns a catalog that takes over the client. It breaks a lock of sluice's that has had no heartbeat for lockTimeout.
func NewHive(root *rootdir.Dir, client *metastore.Catalog, lockTimeout time.Duration) Catalog {
	c := &hive{metadataFiles: metadataFiles{root: root}, client: client, lockTimeout: lockTimeout}
	c.closed, c.close = context.WithCancel(context.Background())
	return c
}

func (c *hive) String() string { return c.client.String() }

func (c *hive) Close() {
	c.close()
	c.committing.Lock()
	defer c.committing.Unlock()
	c.client.Close()
}

// until returns a context that also ends with another.
func until(ctx, closed context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(closed, cancel)
	return ctx, func() { stop(); cancel() }
}

func (c *hive) Load(ctx context.Context, ref Ref) (*Table, error) {
	ctx, cancel := until(ctx, c.closed)
	defer cancel()
	entry, err := c.client.FindIceberg(ctx, ref.Name)
	switch {
	case errors.As(err, new(*metastore.NotIcebergError)):
		return nil, unfit(ref, "%v; give the sink another table's name", err)
	case err != nil:
		return nil, err
	case entry == nil:
		return nil, fmt.Errorf("%s in %s: %w", ref.Name, c, ErrNoTable)
	case entry.Parameters[encryptionKey] != "": // Java trusts the metastore's copy, and not the file's
		return nil, encrypted(ref)
	case !metastore.SameFileSystem(entry.MetadataFile, Location(c.root, ref)):
		if err := checkLocation(c.root, ref, entry.Location); err != nil {
			return nil, err
		}
		return nil, unfit(ref, "its metadata is in %s, which is not on the file system of %s; unset its property %s", entry.MetadataFile, c.root, table.WriteMetadataPathKey)
	}
	if s, found := c.cache.get(ref, entry.MetadataFile); found && s.TableUUID().String() == entry.Parameters[uuidParameter] {
		return s.Table, nil
	}
	return c.read(ctx, ref, entry.MetadataFile)
}

func (c *hive) Create(ctx context.Context, ref Ref, d Definition) (*Table, error) {
	ctx, cancel := until(ctx, c.closed)
	defer cancel()
	if t, err := c.Load(ctx, ref); !errors.Is(err, ErrNoTable) {
		return t, err
	}
	first, err := firstState(c.root, ref, d)
	if err != nil {
		return nil, err
	}
	if _, err := c.writeVersion(ctx, first, 0); err != nil {
		return nil, err
	}
	failure := c.client.CreateIceberg(ctx, entryOf(nil, first))
	t, err := c.Load(ctx, ref) // the slower of two creators is refused in several ways
	if err == nil && t.TableUUID() != first.TableUUID() || errors.Is(err, ErrNoTable) && failure != nil && !errors.Is(failure, metastore.ErrInDoubt) {
		c.remove(ctx, first.MetadataFile)
	}
	if err != nil && failure != nil {
		return nil, failure
	}
	return t, err
}

// writeVersion sets a table's MetadataFile to a new name in Java's form, and writes it.
func (c *hive) writeVersion(ctx context.Context, t *Table, version int) (state, error) {
	t.MetadataFile = fmt.Sprintf("%s/%05d-%s%s", t.MetadataDir(), version, uuid.New(), suffixFor(t))
	return c.write(ctx, t, t.MetadataFile)
}

// versionAfter is 0 for a name that is not in Java's form.
func versionAfter(metadataFile string) int {
	number, _, _ := strings.Cut(path.Base(metadataFile), "-")
	if version, err := strconv.ParseUint(number, 10, 31); err == nil {
		return int(version) + 1
	}
	return 0
}

func (c *hive) Commit(ctx context.Context, base *Table, requirements []table.Requirement, updates []table.Update) (*Table, error) {
	ctx, cancel := until(ctx, c.closed)
	defer cancel()
	next, err := nextState(base, requirements, updates)
	if err != nil {
		return nil, err
	}
	if next == base {
		return unchanged(ctx, c, base)
	}
	written, err := c.writeVersion(ctx, next, versionAfter(base.MetadataFile))
	if err != nil {
		return nil, err
	}
	err = c.swap(ctx, base, next)
	if errors.Is(err, metastore.ErrMoved) && errors.Is(err, metastore.ErrInDoubt) {
		err = c.judgeByLog(ctx, base, next, err)
	}
	if err == nil {
		c.cache.put(written)
		c.removeUnlogged(ctx, base, next)
		return next, nil
	} else if errors.Is(err, metastore.ErrInDoubt) {
		return nil, err
	}
	c.remove(ctx, next.MetadataFile)
	switch {
	case errors.Is(err, metastore.ErrMoved):
		return nil, conflict(base.Ref)
	case errors.Is(err, metastore.ErrNeedsLock):
		return nil, unfit(base.Ref, "%v", err)
	}
	return nil, err
}

func (c *hive) swap(ctx context.Context, base, next *Table) error {
	c.committing.RLock()
	defer c.committing.RUnlock()
	locks, isSet := base.Properties()[lockEnabled]
	return c.client.SwapIceberg(ctx, metastore.Swap{
		From: base.MetadataFile, To: entryOf(base, next), Unlocked: isSet && !strings.EqualFold(locks, "true"), LockTimeout: c.lockTimeout,
	})
}

// judgeByLog finds which file followed base's in a table that has moved on. It returns doubt if the log does not say.
func (c *hive) judgeByLog(ctx context.Context, base, next *Table, doubt error) error {
	now, err := c.Load(ctx, base.Ref)
	if err != nil {
		return doubt
	}
	verdict := doubt
	for entry := range now.PreviousFiles() {
		switch entry.MetadataFile {
		case base.MetadataFile:
			verdict = metastore.ErrMoved
		case next.MetadataFile:
			return nil
		}
	}
	return verdict
}
