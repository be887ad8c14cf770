package deploy

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// reloadUnit runs the ExecReload lines of an unpacked package as systemd does: in turn, until one fails.
func reloadUnit(t *testing.T, name, settings string, process *local.Process) (output string, err error) {
	t.Helper()
	root := strings.TrimSuffix(settings, "/etc/sluice/"+filepath.Base(settings))
	expand := strings.NewReplacer("${MAINPID}", strconv.Itoa(process.Pid()), "/usr/bin/", root+"/usr/bin/", "/etc/", root+"/etc/")
	for _, line := range regexp.MustCompile(`(?m)^ExecReload=(.*)$`).FindAllStringSubmatch(read(t, root+"/lib/systemd/system/"+name+".service"), -1) {
		cmd := exec.Command("/bin/sh", "-c", expand.Replace(line[1])) // it splits words and quotes as systemd does
		cmd.Env = process.Command().Env
		if text, err := cmd.CombinedOutput(); err != nil {
			return string(text), err
		}
	}
	return "", nil
}

// checkReload has the unit reload a running service: with a wrong file, and then with one that has a new source.
func checkReload(t *testing.T, name, settings string, process *local.Process) {
	t.Helper()
	good := read(t, settings)
	awaitLog := func(text string) {
		harness.Until(t, "the log has "+text, func() bool { return strings.Contains(process.Log(), text) })
	}
	write(t, settings, good+"SLUICE_MEMORY_LIMIT=plenty\n")
	if output, err := reloadUnit(t, name, settings, process); err == nil || !strings.Contains(output, "SLUICE_MEMORY_LIMIT") {
		t.Errorf("with a wrong file, the reload ended with %v: %s", err, output)
	}
	awaitLog("the reload is refused")

	addr := local.FreeAddr()
	write(t, settings, good+fmt.Sprintf("SLUICE_SOURCE_NEW_TYPE=netcat\nSLUICE_SOURCE_NEW_LISTEN=tcp://%s\nSLUICE_SOURCE_NEW_TOPIC=%s\n",
		addr, setting(t, good, "SLUICE_SOURCE_APP_TOPIC=")))
	if output, err := reloadUnit(t, name, settings, process); err != nil {
		t.Errorf("with a good file, the reload ended with %v: %s", err, output)
	}
	harness.Eventually(t, local.Listening(addr))
}
