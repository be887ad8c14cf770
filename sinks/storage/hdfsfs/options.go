package hdfsfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"sluice/sinks/storage/kerberos"
)

// Options describes a cluster and how to use it. What is left empty comes from
// the Hadoop configuration, if there is one. Errors name these fields by their
// settings: CONF_DIR for ConfDir, and so on.
type Options struct {
	// Authority is host:port, a comma list of them for the NameNodes of one
	// cluster, a name service, or empty for fs.defaultFS.
	Authority string
	ConfDir   string // holds core-site.xml and hdfs-site.xml; $HADOOP_CONF_DIR if empty
	User      string // without Kerberos; $HADOOP_USER_NAME or the process's user if empty

	// A mode that is zero is chosen as Hadoop's client does: by the directory's
	// default ACL, or else by the configuration's umask, which is 022 if it has none.
	FileMode, DirMode fs.FileMode

	Replication int           // the cluster's if zero
	Timeout     time.Duration // the longest silence of a server; 20 s if zero

	DataNodeHostnames bool // reach DataNodes by name, not by address

	Kerberos          kerberos.Options // used if it has a keytab
	NameNodePrincipal string           // such as nn/_HOST
	DataProtection    string           // the least that DataNodes must offer: authentication, integrity or privacy
	AllowClearRPC     bool             // go on although the NameNode wants requests signed or encrypted

	// OnRetry is told of each upload that is about to be tried again.
	OnRetry func(path string, cause error)
	// OnFewerReplicas is told of each file that was stored with fewer replicas
	// than wanted, and left to the NameNode to copy.
	OnFewerReplicas func(path string, written, wanted int)
}

// cluster is Options with every default filled in.
type cluster struct {
	Options
	addresses []string
	blockSize int64 // the NameNode's if zero
	umask     umask
	client    hdfs.ClientOptions
	login     *kerberos.Login // nil without Kerberos
}

func resolve(o Options) (*cluster, error) {
	o.ConfDir = cmp.Or(o.ConfDir, os.Getenv("HADOOP_CONF_DIR"))
	o.Timeout = cmp.Or(o.Timeout, 20*time.Second)
	conf, err := loadConf(o.ConfDir)
	if err != nil {
		return nil, err
	}
	c := &cluster{Options: o}
	if c.addresses, err = conf.nameNodes(o.Authority); err != nil {
		return nil, err
	}
	if c.blockSize, err = conf.number("dfs.blocksize"); err != nil {
		return nil, err
	}
	if c.umask, err = conf.umask(); err != nil {
		return nil, err
	}
	replication, err := conf.number("dfs.replication")
	if err != nil {
		return nil, err
	}
	c.Replication = cmp.Or(c.Replication, int(replication))
	c.client.UseDatanodeHostname = o.DataNodeHostnames || conf.is("dfs.client.use.datanode.hostname", "true")
	if err := c.protectData(conf); err != nil {
		return nil, err
	}
	if o.Kerberos.Keytab != "" {
		return c, c.useKerberos(conf)
	}
	if conf.is("hadoop.security.authentication", "kerberos") {
		return nil, fmt.Errorf("the configuration in %s asks for Kerberos: set KEYTAB", o.ConfDir)
	}
	return c, c.useName()
}

func (c *cluster) useName() error {
	c.User = cmp.Or(c.User, os.Getenv("HADOOP_USER_NAME"))
	if c.User == "" {
		u, err := user.Current()
		if err != nil {
			return fmt.Errorf("this process's user has no name to act under in HDFS (%w): set USER", err)
		}
		c.User = u.Username
	}
	c.client.User = c.User
	return nil
}

func (c *cluster) useKerberos(conf *conf) (err error) {
	c.NameNodePrincipal = cmp.Or(c.NameNodePrincipal, conf.get("dfs.namenode.kerberos.principal"))
	if c.NameNodePrincipal == "" {
		return errors.New("the NameNode's Kerberos principal is unknown: set NAMENODE_PRINCIPAL (such as nn/_HOST), or CONF_DIR to a configuration with dfs.namenode.kerberos.principal")
	}
	c.client.KerberosServicePrincipleName, _, _ = strings.Cut(c.NameNodePrincipal, "@")
	levels := conf.list("hadoop.rpc.protection")
	if len(levels) > 0 && !hasFold(levels, hdfs.DataTransferProtectionAuthentication) && !c.AllowClearRPC {
		return clearRPCError(fmt.Sprintf("hadoop.rpc.protection in %s is %s", c.ConfDir, strings.Join(levels, ",")))
	}
	if c.login, err = kerberos.Load(c.Kerberos); err != nil {
		return err
	}
	c.User = c.login.Principal()
	return nil
}

// protectData asks for the weakest level that the configuration accepts. The
// client takes the DataNode's first offer, and fails if that is below its own.
func (c *cluster) protectData(conf *conf) error {
	known := []string{hdfs.DataTransferProtectionAuthentication, hdfs.DataTransferProtectionIntegrity, hdfs.DataTransferProtectionPrivacy}
	encrypt := conf.is("dfs.encrypt.data.transfer", "true")
	levels := conf.list("dfs.data.transfer.protection")
	switch {
	case c.DataProtection != "":
		levels = []string{c.DataProtection}
	case encrypt:
		levels = []string{hdfs.DataTransferProtectionPrivacy}
	default: // as in Hadoop's client, a privileged port vouches for a DataNode
		c.client.SkipSaslForPrivilegedDatanodePorts = len(levels) > 0
	}
	for _, level := range levels {
		if !hasFold(known, level) {
			return fmt.Errorf("data transfer protection %q is none of %s", level, strings.Join(known, ", "))
		}
	}
	if i := slices.IndexFunc(known, func(k string) bool { return hasFold(levels, k) }); i >= 0 {
		c.client.DataTransferProtection = known[i]
	}
	return nil
}

func hasFold(list []string, want string) bool {
	return slices.ContainsFunc(list, func(s string) bool { return strings.EqualFold(s, want) })
}
