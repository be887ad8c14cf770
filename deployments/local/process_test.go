package local

import (
	"io"
	"os/exec"
	"path/filepath"
	"testing"
)

// The kernel kills a child when the thread that started it ends, so no Process may end a thread.
func TestEndedProcessesTakeNoOtherChildWithThem(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	inputs := map[*exec.Cmd]io.Closer{}
	for range 20 {
		bystander := exec.Command("cat")
		dieWithParent(bystander)
		input, err := bystander.StdinPipe()
		if err == nil {
			err = bystander.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		inputs[bystander] = input
		p := &Process{Name: "true", LogFile: log, Command: func() *exec.Cmd { return exec.Command("true") }}
		if err := p.Start(); err != nil {
			t.Fatal(err)
		}
		p.Wait()
	}
	for bystander, input := range inputs {
		input.Close()
		if err := bystander.Wait(); err != nil {
			t.Errorf("another child ended with %v", err)
		}
	}
}
