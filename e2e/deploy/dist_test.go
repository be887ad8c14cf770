//go:build dist

package deploy

import (
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// Release builds share nothing in Go's cache with test builds, so these tests
// compile every dependency again, once for each architecture. They run in turn.

func TestReleaseFiles(t *testing.T) {
	needLinux(t)
	harness.Need(t, "dpkg-deb")
	dist := t.TempDir()
	run(t, shipped(t, "."), "make", "dist", "VERSION=1.2.3", "DIST="+dist)
	if sums := run(t, dist, "sha256sum", "--check", "SHA256SUMS"); strings.Count(sums, "OK") != 8 {
		t.Errorf("want four archives and four packages:\n%s", sums)
	}
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		for name, check := range map[string]func(*testing.T, string){"sluice": checkPackage, "sluice-agent": checkAgentPackage} {
			archive, deb, root := name+"_1.2.3_linux_"+arch, filepath.Join(dist, name+"_1.2.3_"+arch+".deb"), t.TempDir()
			run(t, dist, "tar", "-xzf", archive+".tar.gz")
			run(t, dist, "dpkg-deb", "--extract", deb, root)
			for _, binary := range []string{filepath.Join(dist, archive, name), root + "/usr/bin/" + name} {
				if got := staticMachine(t, binary); got != machine {
					t.Errorf("%s is for %s", binary, got)
				}
				if arch == runtime.GOARCH {
					wantVersion(t, binary, name+" 1.2.3")
				}
			}
			if arch == runtime.GOARCH {
				t.Run(name, func(t *testing.T) { check(t, deb) })
			}
		}
	}
}

func TestReleaseInstalledFromAFreshClone(t *testing.T) {
	clone, prefix := filepath.Join(t.TempDir(), "a clone"), filepath.Join(t.TempDir(), "a prefix")
	run(t, t.TempDir(), "git", "clone", "--quiet", shipped(t, "."), clone)
	run(t, clone, "make", "install", "PREFIX="+prefix)
	settings := filepath.Join(prefix, "sluice.env")
	write(t, settings, read(t, clone+"/deployments/systemd/sluice.env"))
	harness.Must(t, os.RemoveAll(clone))
	wantVersion(t, prefix+"/bin/sluice-agent", "sluice-agent ")
	requireCleanStop(t, startMainJob(t, settings, prefix+"/bin/sluice", "run", "--env-file", settings))
}

func TestReleaseStepsOfTheDockerfile(t *testing.T) {
	for target, name := range map[string]string{"": "sluice", "agent": "sluice-agent"} {
		copies, out := regexp.MustCompile(`COPY --from=(\S+).* /out(/\S+)`).FindAllStringSubmatch(stage(t, target), -1), t.TempDir()
		step := strings.NewReplacer("$TARGETARCH", runtime.GOARCH, "/out", out).Replace(setting(t, stage(t, copies[0][1]), "RUN make "))
		run(t, imageContext(t), "make", strings.Fields(step)...)
		for _, source := range copies {
			_, err := os.Stat(out + source[2])
			harness.Must(t, err)
		}
		if binaries := run(t, out, "ls", "image/usr/bin"); binaries != name+"\n" {
			t.Errorf("the image of %s has %q", name, binaries)
		}
		binary := out + "/image" + entryPoint(t, target)
		staticMachine(t, binary)
		wantVersion(t, binary, name+" 0.0.0") // git is not sent
	}
}

// staticMachine requires a binary that needs no dynamic loader, and returns what it runs on.
func staticMachine(t *testing.T, path string) elf.Machine {
	t.Helper()
	binary, err := elf.Open(path)
	harness.Must(t, err)
	defer binary.Close()
	if binary.Section(".interp") != nil {
		t.Errorf("%s is not static", path)
	}
	return binary.Machine
}

func wantVersion(t *testing.T, binary, want string) {
	t.Helper()
	if version := run(t, "/", binary, "version"); !strings.Contains(version, want) {
		t.Errorf("%s is %s, want %s", binary, version, want)
	}
}
