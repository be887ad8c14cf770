package deploy

import (
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"sluice/e2e/harness"
)

func defaultShutdownTimeout(t *testing.T) time.Duration {
	t.Helper()
	match := regexp.MustCompile(`SLUICE_SHUTDOWN_TIMEOUT\D+(\d+s)`).FindStringSubmatch(harness.MustRun(t, nil, "env").Stdout)
	if match == nil {
		t.Fatal("sluice env shows no default for SLUICE_SHUTDOWN_TIMEOUT")
	}
	timeout, err := time.ParseDuration(match[1])
	harness.Must(t, err)
	return timeout
}

func TestSystemdAcceptsTheUnitsAsHardened(t *testing.T) {
	t.Parallel()
	harness.Need(t, "systemd-analyze")
	for _, name := range commands {
		t.Run(name, func(t *testing.T) { checkUnit(t, name) })
	}
}

func checkUnit(t *testing.T, name string) {
	unit, path := read(t, shipped(t, "deployments/systemd/"+name+".service")), filepath.Join(t.TempDir(), name+".service")
	write(t, path, strings.Replace(unit, "/usr/bin/"+name, harness.BinaryOf(t, name), 1))
	// An unknown setting is only a warning.
	if output, err := exec.Command("systemd-analyze", "verify", path).CombinedOutput(); err != nil || strings.Contains(string(output), name+".service") {
		t.Errorf("systemd-analyze verify: %v\n%s", err, output)
	}
	run(t, ".", "systemd-analyze", "security", "--offline=true", "--threshold=20", path)
	if grace, err := time.ParseDuration(setting(t, unit, "TimeoutStopSec=")); err != nil || grace <= defaultShutdownTimeout(t) {
		t.Errorf("sluice would be killed while it drains: %v, %v", grace, err)
	}
}

// object is the part of a ConfigMap, DaemonSet or Deployment that the test reads.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     harness.Env
	Spec     struct{ Template struct{ Spec pod } }
}

type pod struct {
	Grace      int `yaml:"terminationGracePeriodSeconds"`
	Containers []struct {
		Image   string
		EnvFrom []struct {
			ConfigMap struct{ Name string } `yaml:"configMapRef"`
		} `yaml:"envFrom"`
		Env []struct {
			Name, Value string
			From        struct {
				Field struct {
					Path string `yaml:"fieldPath"`
				} `yaml:"fieldRef"`
			} `yaml:"valueFrom"`
		}
		Resources struct{ Limits struct{ Memory string } }
	}
}

func TestTheManualsOverlayGivesPodsThatSluiceAccepts(t *testing.T) {
	t.Parallel()
	_, overlay, _ := strings.Cut(read(t, shipped(t, "docs/deployment.md")), "```yaml\n# kustomization.yaml\n")
	overlay, _, _ = strings.Cut(overlay, "```")
	dir := t.TempDir()
	run(t, dir, "cp", "-R", shipped(t, "deployments/kubernetes"), "base")
	write(t, dir+"/kustomization.yaml", overlay)

	configs, pods := map[string]harness.Env{}, map[string]pod{}
	for decoder := yaml.NewDecoder(strings.NewReader(run(t, dir, "kustomize", "build"))); ; {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			break
		}
		harness.Must(t, err)
		if pods[o.Kind] = o.Spec.Template.Spec; o.Kind == "ConfigMap" {
			configs[o.Metadata.Name] = o.Data
		}
	}
	for kind, id := range map[string]string{"DaemonSet": "spec.nodeName", "Deployment": "metadata.name"} {
		container, env := pods[kind].Containers[0], harness.Env{}
		for _, from := range container.EnvFrom {
			env = env.With(configs[from.ConfigMap.Name])
		}
		for _, variable := range container.Env {
			env[variable.Name] = variable.Value + variable.From.Field.Path
		}
		command := map[string]string{"DaemonSet": "sluice-agent", "Deployment": "sluice"}[kind]
		if check := harness.RunBinary(t, harness.BinaryOf(t, command), env, "check", "--offline"); check.Code != 0 {
			t.Errorf("%s: %+v", kind, check)
		}
		if env["SLUICE_AGENT_ID"] != id || !strings.Contains(env["SLUICE_KAFKA_BROKERS"], "example") || container.Image != "example/"+command+":1.2.3" {
			t.Errorf("%s: the image is %s, and the environment %v", kind, container.Image, env)
		}
		if time.Duration(pods[kind].Grace)*time.Second <= defaultShutdownTimeout(t) {
			t.Errorf("%s would be killed while it drains", kind)
		}
		budget, err := humanize.ParseBytes(env["SLUICE_MEMORY_LIMIT"])
		harness.Must(t, err)
		if limit, err := humanize.ParseBytes(container.Resources.Limits.Memory); err != nil || limit < 2*budget {
			t.Errorf("%s: a memory limit of %d leaves too little room above %d: %v", kind, limit, budget, err)
		}
	}
}
