// Package deploy tests what ships in deployments/ and docker-compose.yml, and the admin server.
package deploy

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// commands are the executables that ship, each in a package and an image of its own.
var commands = []string{"sluice", "sluice-agent"}

// shipped returns the absolute path of a file in the repository.
func shipped(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", name))
	harness.Must(t, err)
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(data)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	harness.Must(t, os.WriteFile(path, []byte(text), 0o644))
}

// run runs a program in dir, requires success, and returns its standard output.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	if filepath.Base(program) == program {
		harness.Need(t, program)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	output, err := local.Output(cmd)
	harness.Must(t, err)
	return output
}

// get returns status 0 and the error's text if there is no answer.
func get(url string) (status int, body string) {
	client := http.Client{Timeout: harness.Patience}
	response, err := client.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(data)
}

func adminURL(s *harness.Sluice) string { return "http://" + s.Env["SLUICE_ADMIN_ADDR"] }
