package catalog

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	icecatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"

	"sluice/internal/metastore"
	"sluice/sinks/rootdir"
)

// RESTOptions say how a REST catalog is reached.
type RESTOptions struct {
	URL       string        // without /v1; see CheckURL
	Warehouse string        // which of the server's catalogs, if it has several
	Timeout   time.Duration // for each request; 30 seconds if zero
	TLS       *tls.Config   // nil for the system's authorities

	Token                  string // a bearer token, or else the credentials of an OAuth2 client
	ClientID, ClientSecret string
	OAuthURL               string // the token endpoint; the catalog's own if empty
	OAuthScope             string // "catalog" if empty

	Prefix string // of the variables that errors name, such as SLUICE_SINK_LAKE_
}

// CheckURL fails unless an address can be a REST catalog's or a token endpoint's. The error holds no secret.
func CheckURL(address string) error {
	u, err := url.Parse(address)
	switch {
	case strings.Contains(address, "@"):
		return errors.New("has a user or a password; give the login in the variables for it")
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "", u.RawQuery+u.Fragment != "":
		return errors.New("is not an address; write it as https://host:port/path, without a query")
	}
	return nil
}

// restCatalog is a client of Iceberg's REST protocol. The server writes the metadata files.
type restCatalog struct {
	metadataFiles
	link   *restLink
	client atomic.Pointer[rest.Catalog] // nil until the server has told its settings, and after a failure
}

// NewREST returns a catalog that connects when it is first used.
func NewREST(root *rootdir.Dir, o RESTOptions) Catalog {
	o.URL, o.Timeout = strings.TrimRight(o.URL, "/"), cmp.Or(o.Timeout, metastore.DefaultTimeout)
	return &restCatalog{metadataFiles: metadataFiles{root: root}, link: newRESTLink(o)}
}

func (c *restCatalog) String() string { return c.link.URL }

func (c *restCatalog) Close() { c.link.Close() }

func identifierOf(ref Ref) table.Identifier {
	if !strings.Contains(ref.Name, ".") {
		return table.Identifier{"default", ref.Name}
	}
	return strings.Split(ref.Name, ".")
}

// call runs one of the library's calls, and tells what the link saw of it.
func (c *restCatalog) call(ctx context.Context, x *exchange, work func(context.Context, *rest.Catalog) error) error {
	client := c.client.Load()
	if client == nil {
		var err error
		greeting := &exchange{isConfig: true}
		client, err = rest.NewCatalog(greeting.in(ctx), "sluice", c.link.URL, rest.WithCustomTransport(c.link), rest.WithWarehouseLocation(c.link.Warehouse))
		if err != nil {
			return c.link.explain("tell its settings", greeting, err)
		}
		c.client.Store(client)
	}
	err := work(x.in(ctx), client)
	if err != nil && x.status != http.StatusOK && x.status != http.StatusConflict {
		c.client.Store(nil) // a server that comes back may have other settings
	}
	return err
}

func (c *restCatalog) Load(ctx context.Context, ref Ref) (*Table, error) {
	var loaded *table.Table
	x := &exchange{cached: func(file string) (state, bool) { return c.cache.get(ref, file) }}
	err := c.call(ctx, x, func(ctx context.Context, client *rest.Catalog) (err error) {
		if loaded, err = client.LoadTable(ctx, identifierOf(ref)); errors.Is(err, icecatalog.ErrNoSuchTable) {
			return c.whyMissing(ctx, client, x, ref)
		}
		return err
	})
	switch {
	case x.unchanged != nil:
		return x.unchanged, nil
	case err == nil:
		return c.accept(&Table{Ref: ref, Metadata: loaded.Metadata(), MetadataFile: loaded.MetadataLocation()}, x)
	case x.version != 0 && x.version != formatVersion:
		return nil, checkVersion(ref, x.version)
	case x.version != 0:
		return nil, unreadable(ref, "from "+c.link.URL, err)
	}
	return nil, c.link.explain("read the table "+ref.Name, x, err)
}

func (c *restCatalog) accept(t *Table, x *exchange) (*Table, error) {
	if err := checkFit(c.root, t); err != nil {
		return nil, err
	}
	c.cache.put(state{Table: t, size: x.size})
	return t, nil
}

// whyMissing asks further, since servers answer alike for a missing table, a missing namespace and a view.
func (c *restCatalog) whyMissing(ctx context.Context, client *rest.Catalog, x *exchange, ref Ref) error {
	id := identifierOf(ref)
	namespace := id[:len(id)-1]
	_, err := client.LoadNamespaceProperties(ctx, namespace)
	switch {
	case errors.Is(err, icecatalog.ErrNoSuchNamespace):
		return explained{fmt.Errorf("the catalog at %s has no namespace %[2]s, and sluice makes none; run CREATE NAMESPACE %[2]s, or name another in %sTABLE",
			c, strings.Join(namespace, "."), c.link.Prefix)}
	case err != nil && x.status != http.StatusForbidden && !errors.Is(err, rest.ErrEndpointNotSupported): // one may have rights on tables alone
		return err
	}
	if isView, _ := client.CheckViewExists(ctx, id); isView { // many servers have no views
		return explained{unfit(ref, "it is a view; give the sink another table's name")}
	}
	return explained{fmt.Errorf("%s in %s: %w", ref.Name, c, ErrNoTable)}
}

func (c *restCatalog) Create(ctx context.Context, ref Ref, d Definition) (*Table, error) {
	if t, err := c.Load(ctx, ref); !errors.Is(err, ErrNoTable) {
		return t, err
	}
	first, err := firstState(c.root, ref, d)
	if err == nil {
		err = checkFit(c.root, first)
	}
	if err != nil {
		return nil, err
	}
	x := &exchange{}
	failure := c.call(ctx, x, func(ctx context.Context, client *rest.Catalog) error {
		_, err := client.CreateTable(ctx, identifierOf(ref), first.CurrentSchema(), icecatalog.WithLocation(first.Location()),
			icecatalog.WithPartitionSpec(new(first.PartitionSpec())), icecatalog.WithProperties(d.properties()))
		return err
	})
	t, err := c.Load(ctx, ref) // the slower of two creators is refused in several ways
	if err != nil && failure != nil && !errors.As(err, new(*UnfitError)) {
		return nil, c.link.explain("create the table "+ref.Name, x, failure)
	}
	return t, err
}

func (c *restCatalog) Commit(ctx context.Context, base *Table, requirements []table.Requirement, updates []table.Update) (*Table, error) {
	if len(updates) == 0 {
		if _, err := nextState(base, requirements, nil); err != nil {
			return nil, err
		}
		return unchanged(ctx, c, base)
	}
	next, x := &Table{Ref: base.Ref}, &exchange{}
	err := c.call(ctx, x, func(ctx context.Context, client *rest.Catalog) (err error) {
		all := append([]table.Requirement{table.AssertTableUUID(base.TableUUID())}, requirements...)
		next.Metadata, next.MetadataFile, err = client.CommitTable(ctx, identifierOf(base.Ref), all, updates)
		return err
	})
	// A gateway that has lost its server may answer 404 too, and does not name the exception.
	if x.status == http.StatusConflict || x.status == http.StatusNotFound && strings.Contains(err.Error(), "NoSuch") {
		return nil, fmt.Errorf("%w: %s", conflict(base.Ref), quote(err))
	} else if err != nil {
		return nil, c.link.explain("commit to the table "+base.Name, x, err)
	}
	if _, err := c.accept(next, x); err == nil { // the commit stands in any case, and Load reports what has become unfit
		c.removeUnlogged(ctx, base, next)
	}
	return next, nil
}
