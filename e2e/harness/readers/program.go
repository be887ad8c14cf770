// Package readers runs the engines that judge sluice's tables: Spark and pyiceberg. Each is
// one long-lived process, which takes requests from any goroutine and serves them in turn.
//
// Both give a row as a JSON object, in Spark's way: a timestamp is "2006-01-02 15:04:05.000000000"
// in UTC, bytes are base64, a decimal is a number, and a map is an object.
package readers

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// Rows are the rows of a result, each a JSON object.
type Rows []string

// Decode returns the rows as values of a type that encoding/json can fill.
func Decode[Row any](t testing.TB, rows Rows) []Row {
	t.Helper()
	decoded := make([]Row, len(rows))
	for i, text := range rows {
		harness.Must(t, json.Unmarshal([]byte(text), &decoded[i]))
	}
	return decoded
}

// answerTimeout ends a program that hangs. The first answer includes its start.
const answerTimeout = 3 * harness.Patience

// program answers each line of JSON on its input with one on its output.
type program struct {
	process *local.Process
	dir     string

	mu       sync.Mutex
	requests io.Writer
	answers  *bufio.Reader
}

type answer struct {
	Rows  Rows
	Files int
	Error string
}

// start runs the command in a folder of its own.
func start(name string, cmd *exec.Cmd) (p *program, err error) {
	p = &program{}
	if p.requests, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.answers = bufio.NewReader(stdout)
	if p.dir, err = os.MkdirTemp("", "sluice-"+name+"-"); err != nil {
		return nil, err
	}
	cmd.Dir = p.dir
	p.process = &local.Process{Name: name, LogFile: filepath.Join(p.dir, "output.log"), Command: func() *exec.Cmd { return cmd }}
	if err := p.process.Start(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// ask returns the engine's own error as an error. It fails the test if the program has ended.
func (p *program) ask(t testing.TB, request []byte) (a answer, err error) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	defer time.AfterFunc(answerTimeout, p.process.Kill).Stop()
	var line []byte
	if _, err = fmt.Fprintf(p.requests, "%s\n", request); err == nil {
		line, err = p.answers.ReadBytes('\n')
	}
	if err != nil {
		t.Fatalf("%s has ended, or was silent for %s: %v\n%s", p.process.Name, answerTimeout, err, p.process.LogTail(30))
	}
	harness.Must(t, json.Unmarshal(line, &a))
	if a.Error != "" {
		return a, errors.New(a.Error)
	}
	return a, nil
}

// Log is what the engine has printed, with the stack of each error.
func (p *program) Log() string { return p.process.Log() }

// Close ends the process and deletes its folder.
func (p *program) Close() {
	p.process.Kill()
	os.RemoveAll(p.dir)
}
