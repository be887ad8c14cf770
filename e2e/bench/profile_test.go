//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"sluice/e2e/harness"
)

// A profile that is under way when sluice exits is lost, so each is short.
const profileLength = 300 * time.Millisecond

// keepProfiling takes one CPU profile after another while sluice runs, into a new folder
// below -profile. `go tool pprof FOLDER/*` reads them as one.
func keepProfiling(b *testing.B, m *meter, admin string) {
	dir := filepath.Join(*profile, path.Base(b.Name()), time.Now().Format("150405.000"))
	harness.Must(b, os.MkdirAll(dir, 0o755))
	var profiling sync.WaitGroup
	b.Cleanup(func() {
		m.Kill()
		profiling.Wait()
	})
	profiling.Go(func() {
		for n := 0; m.Running(); n++ {
			content, err := takeProfile(admin)
			if err != nil {
				time.Sleep(20 * time.Millisecond) // it is starting or ending
				continue
			}
			if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%04d.pprof", n)), content, 0o644); err != nil {
				b.Error(err)
				return
			}
		}
	})
}

// takeProfile ends its request early, since pprof counts in whole seconds. It then gets the profile so far.
func takeProfile(admin string) ([]byte, error) {
	conn, err := net.Dial("tcp", admin)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "GET /debug/pprof/profile HTTP/1.1\r\nHost: "+admin+"\r\n\r\n"); err != nil {
		return nil, err
	}
	time.Sleep(profileLength)
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the admin server answered %s", response.Status)
	}
	return io.ReadAll(response.Body)
}
