package hadoop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/sinks/storage/hdfsfs"
	"sluice/sinks/storage/storagetest"
)

// holdsNoise reads a directory of noise files with Hadoop's client.
func holdsNoise(t *testing.T, c *harness.HDFS, dir string, count int) {
	t.Helper()
	files := c.ReadTree(t, dir)
	if len(files) != count {
		t.Errorf("%s holds %d files, want %d", dir, len(files), count)
	}
	for _, f := range files {
		if len(f.Data) == 0 || !bytes.Equal(f.Data, storagetest.Noise(len(f.Data))) || f.Replication != len(c.DataNodes) {
			t.Errorf("%s, of %d bytes and replication %d, is not what was written", f.Path, len(f.Data), f.Replication)
		}
	}
}

// loseReply relays to the NameNode, which runs the first call of a method, but whose reply is lost.
func (c plain) loseReply(t *testing.T, method string) string {
	var spent atomic.Bool
	return harness.NewRelay(t, local.FreeAddr(), c.Addrs[0], func(client, server net.Conn) {
		var doomed atomic.Bool
		forward := func(to, from net.Conn, pass func([]byte) bool) func() {
			return func() {
				buf := make([]byte, 64<<10)
				for n, err := from.Read(buf); err == nil && pass(buf[:n]); n, err = from.Read(buf) {
					_, _ = to.Write(buf[:n])
				}
			}
		}
		harness.Both(client, server,
			forward(server, client, func(request []byte) bool {
				doomed.Store(bytes.Contains(request, []byte(method)) && !spent.Swap(true))
				return true
			}),
			forward(client, server, func([]byte) bool { return !doomed.Load() }))
	}).Addr
}

func (c plain) lostReply(t *testing.T) {
	ctx := t.Context()
	via := func(method string) hdfsfs.Options { return hdfsfs.Options{Authority: c.loseReply(t, method)} }
	fsys := open(t, c.HDFS, via("rename2"))
	dir := newDir(t, fsys)
	harness.Must(t, put(t, fsys, dir+"/old", 10))
	err := fsys.Rename(ctx, dir+"/old", dir+"/new")
	if mentions(t, err, "lost the NameNode"); errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a rename in doubt gave %v", err)
	}
	_, err = fsys.Stat(ctx, dir+"/new") // it did happen, and the next call is served at once
	harness.Must(t, err)

	_, err = open(t, c.HDFS, via("getListing")).List(ctx, dir)
	harness.Must(t, err)
	r, err := open(t, c.HDFS, via("getBlockLocations")).Open(ctx, dir+"/new")
	harness.Must(t, err)
	if data, err := io.ReadAll(r); errors.Join(err, r.Close()) != nil || len(data) != 10 {
		t.Errorf("read %d bytes of 10: %v", len(data), err)
	}
	for _, method := range []string{"addBlock", "updateBlockForPipeline", "complete"} {
		harness.Must(t, put(t, open(t, c.HDFS, via(method)), dir+"/after-"+method[1:], blockSize+5))
	}
	holdsNoise(t, c.HDFS, dir, 4)
}

func (c plain) interruptedUpload(t *testing.T) {
	link := harness.NewProxy(t, c.Addrs[0])
	fsys := open(t, c.HDFS, hdfsfs.Options{Authority: link.Addr})
	dir, data := newDir(t, fsys), storagetest.Noise(2*blockSize+9)
	// interrupted does something once, half-way through, and hides write errors from Put.
	interrupted := func(do func()) func(io.Writer) error {
		do = sync.OnceFunc(do)
		return func(w io.Writer) error {
			_, _ = w.Write(data[:blockSize/2])
			do()
			_, _ = w.Write(data[blockSize/2:])
			return nil
		}
	}
	harness.Must(t, fsys.Put(t.Context(), dir+"/cut", interrupted(func() { link.Cut(); link.Heal() })))
	err := fsys.Put(t.Context(), dir+"/deleted", interrupted(func() { harness.Must(t, c.Client(t).Remove(dir+"/deleted")) }))
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an upload whose file was deleted gave %v", err)
	}
	holdsNoise(t, c.HDFS, dir, 1)
}

func (c plain) frozenNameNode(t *testing.T) {
	const timeout = 8 * time.Second // long, since a second one must be told from a busy machine
	fsys, patient := open(t, c.HDFS, hdfsfs.Options{Timeout: timeout}), open(t, c.HDFS, hdfsfs.Options{Timeout: time.Hour})
	var dir string
	harness.Eventually(t, func() error { dir = "/" + harness.Name(t); return fsys.MkdirAll(t.Context(), dir) })
	harness.Must(t, patient.Vet(t.Context(), dir))
	c.NameNodes[0].Freeze()
	defer c.NameNodes[0].Thaw()
	start := time.Now()
	var wg sync.WaitGroup
	for i := range 64 {
		path := fmt.Sprint(dir, "/", i)
		wg.Go(func() {
			if err := put(t, fsys, path, 10); err == nil || !strings.Contains(err.Error(), "no answer in 8s") {
				t.Errorf("got %v", err)
			}
		})
		wg.Go(func() {
			if err := fsys.Rename(t.Context(), path, path+"-2"); err == nil || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("got %v", err)
			}
		})
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := patient.Vet(ctx, dir); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	wg.Wait()
	if took := time.Since(start); took >= 2*timeout {
		t.Errorf("the errors took %s, with a time-out of %s", took, timeout)
	}
	c.NameNodes[0].Thaw()
	harness.Eventually(t, func() error { return fsys.Writable(t.Context(), dir) })
}

func (c plain) frozenDataNode(t *testing.T) {
	var retries atomic.Int32
	fsys := open(t, c.HDFS, hdfsfs.Options{Timeout: 2 * time.Second, OnRetry: func(_ string, cause error) {
		// On a busy machine the NameNode may miss so short a time-out too.
		if strings.Contains(cause.Error(), "DataNode at 127.0.0.1:") && strings.Contains(cause.Error(), "no answer in") {
			retries.Add(1)
		}
	}})
	var dir string
	harness.Eventually(t, func() error { dir = "/" + harness.Name(t); return fsys.MkdirAll(t.Context(), dir) })
	data, freeze := storagetest.Noise(blockSize-1), sync.OnceFunc(c.DataNodes[1].Freeze)
	defer c.DataNodes[1].Thaw()
	harness.Eventually(t, func() error {
		return errors.Join(fsys.RemoveAll(t.Context(), dir+"/f"), fsys.Put(t.Context(), dir+"/f", func(w io.Writer) error {
			_, err := w.Write(data[:100_000])
			freeze()
			return errors.Join(err, storagetest.Bytes(data[100_000:])(w))
		}))
	})
	c.DataNodes[1].Thaw()
	if holdsNoise(t, c.HDFS, dir, 1); retries.Load() == 0 {
		t.Error("no retry named the frozen DataNode and its silence")
	}
}

func (c plain) deadDataNode(t *testing.T) {
	var short atomic.Int32
	fsys := open(t, c.HDFS, hdfsfs.Options{OnFewerReplicas: func(path string, written, wanted int) {
		if short.Add(1); written != 2 || wanted != 3 {
			t.Errorf("%s was written with %d replicas of %d", path, written, wanted)
		}
	}})
	dir := newDir(t, fsys)
	running := streams{startStream(t, c.HDFS, c.URL, nil)}
	running.flow(t)
	running.during(t, func() error { c.DataNodes[2].Kill(); return nil })
	running.flow(t)
	running[0].AwaitLog(t, "fewer replicas")
	for _, name := range []string{"sluice_sink_upload_retries_total", "sluice_sink_underreplicated_files_total"} {
		if running[0].Metrics(t).Sum(name, `sink="lake"`) == 0 {
			t.Errorf("%s is 0", name)
		}
	}
	running.finish(t)
	for _, f := range c.ReadTree(t, running[0].dir) {
		if f.Replication != 3 {
			t.Errorf("%s has replication %d", f.Path, f.Replication)
		}
	}

	sizes := append(slices.Repeat([]int{1000}, 10), 6*blockSize)
	start := time.Now()
	for i, size := range sizes {
		harness.Must(t, put(t, fsys, fmt.Sprint(dir, "/", i), size))
	}
	t.Logf("%d files took %s", len(sizes), time.Since(start))
	if int(short.Load()) != len(sizes) {
		t.Errorf("%d of %d files were reported as short of replicas", short.Load(), len(sizes))
	}
	harness.Must(t, c.DataNodes[2].Start())
	holdsNoise(t, c.HDFS, dir, len(sizes))
	admin := c.Client(t)
	for i := range sizes {
		harness.Eventually(t, func() error {
			counts, err := admin.BlockReplicaCounts(fmt.Sprint(dir, "/", i))
			if err == nil && slices.Min(counts) < 3 {
				err = fmt.Errorf("the blocks of file %d have %v replicas", i, counts)
			}
			return err
		})
	}
}
