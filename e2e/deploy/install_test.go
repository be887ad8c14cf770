package deploy

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// setting returns the rest of the line that begins with a prefix.
func setting(t *testing.T, text, prefix string) string {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(prefix) + `(.*)$`).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no line begins with %q", prefix)
	}
	return match[1]
}

func needLinux(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		harness.Skip(t, "the packages and the image run on Linux only")
	}
}

// pack makes a .deb of the tests' own binary. The release builds are in dist_test.go.
func pack(t *testing.T, name string) (deb string) {
	t.Helper()
	needLinux(t)
	harness.Need(t, "dpkg-deb")
	dist := t.TempDir()
	run(t, shipped(t, "."), "deployments/package.sh", harness.BinaryOf(t, name), "1.2.3", runtime.GOARCH, dist)
	return filepath.Join(dist, name+"_1.2.3_"+runtime.GOARCH+".deb")
}

func TestThePackageDoesTheMainJobOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	checkPackage(t, pack(t, "sluice"))
}

// checkPackage unpacks a .deb, and runs its unit's command line.
func checkPackage(t *testing.T, deb string) {
	settings, start := unpack(t, deb, "sluice")
	process := startMainJob(t, settings, start...)
	checkReload(t, "sluice", settings, process)
	requireCleanStop(t, process)
}

// unpack returns the settings file of an unpacked .deb, and its unit's command line.
func unpack(t *testing.T, deb, name string) (settings string, start []string) {
	root := t.TempDir()
	run(t, root, "dpkg-deb", "--extract", deb, root)
	unit := read(t, root+"/lib/systemd/system/"+name+".service")
	read(t, root+setting(t, unit, "Documentation=file://"))
	start = strings.Fields(setting(t, unit, "ExecStart="))
	for i, word := range start {
		if filepath.IsAbs(word) {
			start[i] = root + word
		}
	}
	return root + "/etc/sluice/" + name + ".env", start
}

// startMainJob fills in the packaged settings as their comments say, then has the command move a log into HDFS.
func startMainJob(t *testing.T, settings string, command ...string) *local.Process {
	t.Helper()
	kafka, hdfs := harness.Shared(t)
	name, dir := harness.Name(t), t.TempDir()
	write(t, settings, strings.NewReplacer("#SLUICE_", "SLUICE_", "localhost:9092", kafka.Seeds(), "web-1", name,
		"/var/log/app", dir, "=logs", "="+name, "hdfs://localhost:8020/logs", hdfs.URL+"/"+name).Replace(read(t, settings)))
	harness.Must(t, harness.NewLog(t, dir+"/app.log", "app").Write(5000))
	process := harness.Start(t, &local.Process{Name: command[0], Command: func() *exec.Cmd {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir = "/"
		cmd.Env = []string{
			"TMPDIR=" + t.TempDir(), "SLUICE_ADMIN_ADDR=off",
			"SLUICE_SINK_LAKE_ROLL_INTERVAL=1s", "SLUICE_SINK_LAKE_GROUP_ID=" + name,
		}
		return cmd
	}})
	harness.Eventually(t, func() error {
		if !process.Running() {
			t.Fatalf("sluice ended: %s", process.Wait())
		}
		return harness.Check(hdfs.ReadTree(t, "/"+name), harness.Want{"app": 5000}).Err()
	})
	return process
}

func requireCleanStop(t *testing.T, process *local.Process) {
	t.Helper()
	process.Signal(syscall.SIGTERM)
	if state := process.Wait(); !state.Success() {
		t.Errorf("after SIGTERM: %s", state)
	}
}

// imageContext copies just the files that Docker would send to a build.
func imageContext(t *testing.T) string {
	t.Helper()
	needLinux(t)
	context := t.TempDir()
	for line := range strings.Lines(read(t, shipped(t, "deployments/Dockerfile.dockerignore"))) {
		if name, sent := strings.CutPrefix(strings.TrimSpace(line), "!"); sent {
			run(t, shipped(t, "."), "cp", "-R", "--parents", name, context)
		}
	}
	return context
}

// A package that is missing here needs a line in deployments/Dockerfile.dockerignore.
func TestTheImagesBuildIsSentEverySource(t *testing.T) {
	t.Parallel()
	list := []string{"list", "-buildvcs=false", "-deps", "-f", "{{.ImportPath}} {{.GoFiles}} {{.EmbedFiles}}", "./cmd/..."}
	if sent, all := run(t, imageContext(t), "go", list...), run(t, shipped(t, "."), "go", list...); sent != all {
		t.Errorf("the image is built from\n%s\nand the checkout from\n%s", sent, all)
	}
}
