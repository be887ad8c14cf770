package hdfsfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/colinmarc/hdfs/v2"

	"sluice/sinks/storage"
)

// unsentPrefix starts the client's error for a call that no NameNode ran: it
// was never sent whole, or a standby turned it down.
const unsentPrefix = "no available namenodes: "

// lostError is the end of a session during a call. It wraps nothing, so it can
// never pass for an answer such as "does not exist".
type lostError struct {
	text   string
	unsent bool // the call certainly did not happen
	silent bool // a time-out has been spent on it
}

func (e *lostError) Error() string { return e.text }

func newLostError(s *session, err error) *lostError {
	cause := context.Cause(s.alive)
	if errors.Is(cause, net.ErrClosed) { // by the client, which knows why
		cause = errors.New(describe(err))
	}
	text := fmt.Sprintf("lost the NameNode at %s: %v; check that HDFS is running", s.address, cause)
	if standby(err) {
		text = fmt.Sprintf("the NameNode at %s has gone into standby", s.address)
	}
	return &lostError{text: text, unsent: unsent(err), silent: s.silent()}
}

func unsent(err error) bool { return standby(err) || strings.HasPrefix(describe(err), unsentPrefix) }

func standby(err error) bool {
	text := describe(err)
	return exception(err) == "ObserverRetryOnActiveException" ||
		strings.HasPrefix(text, unsentPrefix) && strings.Contains(text, "ipc.StandbyException")
}

// exception returns the bare class name of the NameNode's exception, if any.
func exception(err error) string {
	remote, ok := errors.AsType[hdfsError](err)
	if !ok {
		return ""
	}
	name := remote.Exception()
	return name[strings.LastIndexByte(name, '.')+1:]
}

type hdfsError interface {
	error
	hdfs.Error
}

// bare takes off the client's wrapping, as ours names the call and the path.
func bare(err error) error {
	if e, ok := err.(*fs.PathError); ok { //nolint:errorlint // only the outermost layer is the client's
		return e.Err
	}
	return err
}

// describe gives an error's text, or the NameNode's words without their trace.
func describe(err error) string {
	remote, ok := errors.AsType[hdfsError](err)
	if !ok {
		return bare(err).Error()
	}
	words, _, _ := strings.Cut(remote.Message(), "\n\tat ")
	return exception(err) + ": " + strings.Join(strings.Fields(words), " ")
}

// explain gives an error of a live session its cause and its cure.
func (p *pool) explain(s *session, name string, err error) error {
	text, class := describe(err), exception(err)
	var cure string
	switch {
	case errors.Is(err, fs.ErrPermission) && !hdfs.IsErrWritePipelineFailed(err), class == "AccessControlException":
		return fmt.Errorf("%w for %s%s: grant access with hdfs dfs -chown, -chmod or -setfacl, or act as another user", fs.ErrPermission, p.User, nearest(s, name))
	case class == "FileNotFoundException":
		return fs.ErrNotExist
	case class == "" && unusableKey(text):
		return unusableKeyError(text)
	case class == "":
		return bare(err)
	case class == "IOException" && strings.Contains(text, "destination directory is not empty"):
		return syscall.ENOTEMPTY
	case class == "IOException" && strings.Contains(text, ":blk_") && strings.HasSuffix(text, "does not exist."):
		return fmt.Errorf("%w: it was deleted while it was being written", fs.ErrNotExist)
	case class == "ParentNotDirectoryException":
		return fmt.Errorf("%w (%s)", syscall.ENOTDIR, text)
	case class == "SafeModeException", class == "RetriableException" && strings.Contains(text, "safe mode"):
		cure = "HDFS takes no writes in safe mode: wait for it to end, or see hdfs dfsadmin -safemode"
	case strings.HasSuffix(class, "QuotaExceededException"), class == "QuotaByStorageTypeExceededException":
		cure = "a quota is used up: delete files, or raise it with hdfs dfsadmin -setQuota or -setSpaceQuota (an open file counts as a whole block per replica)"
	case strings.HasSuffix(class, "MaxDirectoryItemsExceededException"):
		cure = "the directory is full: split the path by time, or roll less often"
	case class == "InvalidPathException", strings.HasSuffix(class, "PathComponentTooLongException"):
		cure = "HDFS refuses this name: it may hold no colon, and by default no more than 255 bytes"
	case strings.Contains(text, "can't be moved") && strings.Contains(text, "encryption zone"):
		cure = "files are staged under the sink's root and renamed, which cannot cross an encryption zone's border: give the sink a PATH whose part before the first escape lies in the zone"
	case strings.Contains(text, "could only be written to"), strings.Contains(text, "could only be replicated to"):
		cure = "no DataNode can take a block: check that they run and have space, with hdfs dfsadmin -report"
	default:
		return &remoteError{class, text}
	}
	return &remoteError{class, cure + " (" + text + ")"}
}

// remoteError is a refusal by the NameNode.
type remoteError struct{ class, text string }

func (e *remoteError) Error() string { return e.text }

// nearest describes the closest directory at or above name that can be seen,
// because the client drops the NameNode's account of a refusal.
func nearest(s *session, name string) string {
	for ; ; name = path.Dir(name) {
		info, err := s.client.Stat(name)
		if i, ok := info.(*hdfs.FileInfo); err == nil && ok && i.IsDir() {
			return fmt.Sprintf(" (%s is %s %s:%s)", name, i.Mode(), i.Owner(), i.OwnerGroup())
		}
		if name == path.Dir(name) {
			return ""
		}
	}
}

func clearRPCError(why string) error {
	return fmt.Errorf("%w: %s, but this client sends its requests, and so file names, unsigned and in clear (replies and file contents are protected): set ALLOW_CLEAR_RPC=true to accept that", storage.ErrUnfit, why)
}

// replicated fails if info is erasure-coded. The client would write no parity.
func replicated(info os.FileInfo, dir string) error {
	status, _ := info.Sys().(*hdfs.FileStatus)
	if status.GetEcPolicy() != nil {
		return fmt.Errorf("%w: it is erasure-coded, which this client cannot write: run hdfs ec -setPolicy -replicate -path %s", storage.ErrUnfit, dir)
	}
	return nil
}
