package outputs

import (
	"cmp"
	"slices"
	"strings"

	"sluice/bridge/config"
	"sluice/internal/iceberg/catalog"
	"sluice/sinks/rootdir"
	"sluice/sinks/storage/kerberos"
)

// openIceberg returns the catalog of a sink's Iceberg tables, or nil after reporting a problem. It does not use the network.
func (c *Catalog) openIceberg(s *config.Scope, root *rootdir.Dir, login kerberos.Options, user string, isLocal bool) catalog.Catalog {
	switch {
	case s.Failed("CATALOG"):
	case len(c.CatalogAddresses) == 0 && isLocal:
		warnOfEach(s, catalogVariables[1:], "has no effect without "+s.Key("CATALOG"))
		return catalog.NewLocal(root)
	case len(c.CatalogAddresses) == 0:
		s.Problem("CATALOG", "is required for an Iceberg table in HDFS; set it to a Hive metastore's address, such as thrift://localhost:9083, "+
			"or a REST catalog's, such as https://localhost:8181")
	case c.isREST():
		return c.openREST(s, root)
	default:
		warnOfEach(s, restVariables, "has no effect with a Hive metastore; it is for a REST catalog")
		if client := c.openMetastore(s, login, user); client != nil {
			return catalog.NewHive(root, client, c.TableLockTimeout)
		}
	}
	return nil
}

func (c *Catalog) isREST() bool {
	return slices.ContainsFunc(c.CatalogAddresses, func(address string) bool { return hasScheme(address, "http") || hasScheme(address, "https") })
}

func hasScheme(address, scheme string) bool {
	return strings.HasPrefix(strings.ToLower(address), scheme+"://")
}

func (c *Catalog) openREST(s *config.Scope, root *rootdir.Dir) catalog.Catalog {
	options := catalog.RESTOptions{
		URL: c.CatalogAddresses[0], Warehouse: c.CatalogWarehouse, Timeout: c.CatalogTimeout, TLS: c.catalogTLS(s),
		Token: strings.TrimSpace(string(c.CatalogToken)), ClientID: c.CatalogClientID, ClientSecret: string(c.CatalogClientSecret),
		OAuthURL: c.CatalogOAuthURL, OAuthScope: c.CatalogOAuthScope, Prefix: s.Key(""),
	}
	if len(c.CatalogAddresses) > 1 {
		s.Problem("CATALOG", "has several addresses, and a REST catalog takes one; give that of its load balancer")
	} else if err := catalog.CheckURL(options.URL); err != nil {
		s.Problem("CATALOG", err.Error())
	} else if strings.HasSuffix(strings.TrimRight(options.URL, "/"), "/v1") {
		s.Problem("CATALOG", "ends in /v1, which sluice adds; leave it out")
	}
	if c.CatalogPrincipal != "" {
		s.Problem("CATALOG_PRINCIPAL", "is for a Hive metastore; log in to a REST catalog with "+s.Key("CATALOG_TOKEN")+" or "+s.Key("CATALOG_CLIENT_ID"))
	}
	warnOfEach(s, lockVariables, "has no effect with a REST catalog, which takes no locks")
	checkRESTLogin(s, options)
	c.checkRESTPlainText(s, options)
	if slices.ContainsFunc(catalogVariables, s.Failed) {
		return nil
	}
	return catalog.NewREST(root, options)
}

func checkRESTLogin(s *config.Scope, o catalog.RESTOptions) {
	switch {
	case o.Token != "" && (o.ClientID != "" || o.ClientSecret != ""):
		s.Problem("CATALOG_TOKEN", "is set together with a client's id or secret; keep one of the two logins")
	case strings.ContainsAny(o.Token, " \t\r\n"):
		s.Problem("CATALOG_TOKEN", "holds a space or a line break; give the token alone, without the word Bearer")
	case o.ClientID == "" && o.ClientSecret != "":
		s.Problem("CATALOG_CLIENT_ID", "is required with "+s.Key("CATALOG_CLIENT_SECRET"))
	case o.ClientID != "" && o.ClientSecret == "" && !s.Failed("CATALOG_CLIENT_SECRET_FILE"):
		s.Problem("CATALOG_CLIENT_SECRET", "is required with "+s.Key("CATALOG_CLIENT_ID"))
	case o.ClientID == "":
		warnOfEach(s, oauthVariables, "has no effect without "+s.Key("CATALOG_CLIENT_ID"))
	}
	if err := catalog.CheckURL(o.OAuthURL); o.OAuthURL != "" && err != nil {
		s.Problem("CATALOG_OAUTH_URL", err.Error())
	}
}

func (c *Catalog) checkRESTPlainText(s *config.Scope, o catalog.RESTOptions) {
	isPlain := hasScheme(o.URL, "http")
	switch {
	case isPlain && o.TLS != nil:
		s.Problem("CATALOG", "has http://, although a "+s.Key("CATALOG_TLS")+" variable is set; use https://, or the connection would be plain text")
	case !isPlain && s.IsSet("CATALOG_TLS") && !c.CatalogTLS:
		s.Problem("CATALOG_TLS", "is false, although "+s.Key("CATALOG")+" has https://; unset it")
	case isPlain && cmp.Or(o.Token, o.ClientSecret) != "":
		s.Warn("CATALOG", "has http://, so the login is sent as plain text; use https://")
	}
	if o.ClientSecret != "" && hasScheme(o.OAuthURL, "http") {
		s.Warn("CATALOG_OAUTH_URL", "has http://, so the client's secret is sent as plain text; use https://")
	}
}
