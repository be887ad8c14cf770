package metastore

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const defaultPort = "9083"

// ParseAddress returns the host:port of thrift://host:port. The scheme and the port may be left out.
func ParseAddress(address string) (string, error) {
	if strings.Contains(address, "@") { // the other errors quote it
		return "", errors.New("has a user or a password, which a Hive metastore does not take; write it as thrift://host:9083")
	}
	full := address
	if !strings.Contains(address, "://") {
		full = "thrift://" + address
	}
	u, err := url.Parse(full)
	switch {
	case err == nil && (u.Scheme == "http" || u.Scheme == "https"):
		return "", fmt.Errorf("%s is not a Hive metastore's address; take the one from hive.metastore.uris, such as thrift://host:9083", address)
	case strings.HasPrefix(address, "jdbc:"):
		return "", errors.New("is an address for JDBC, and not the metastore's; take the one from hive.metastore.uris, such as thrift://host:9083")
	case err != nil, u.Scheme != "thrift", !isHost(u.Hostname()), strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "":
		return "", fmt.Errorf("%q is not an address; write it as thrift://host:9083, and several between commas", address)
	}
	port := cmp.Or(u.Port(), defaultPort)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", fmt.Errorf("%s has no port between 1 and 65535; a metastore's is usually %s", address, defaultPort)
	}
	return net.JoinHostPort(u.Hostname(), port), nil
}

var (
	hostName  = regexp.MustCompile(`^[\w.-]+$`)
	principal = regexp.MustCompile(`^[^/@\s]+/[^/@\s]+(@[^/@\s]+)?$`)
)

func isHost(host string) bool { return hostName.MatchString(host) || net.ParseIP(host) != nil }

// CheckPrincipal fails unless a name is service/host, with or without a realm.
func CheckPrincipal(name string) error {
	if !principal.MatchString(name) {
		return fmt.Errorf("%q is not a service's principal; take it from hive.metastore.kerberos.principal, such as hive/_HOST", name)
	}
	return nil
}

// serviceName is the principal of one server. It has no realm, since gokrb5 finds that by the host.
func serviceName(principal, host string) string {
	name, _, _ := strings.Cut(principal, "@")
	if service, found := strings.CutSuffix(name, "/_HOST"); found {
		return service + "/" + strings.ToLower(host)
	}
	return name
}
