package kubelet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"sluice/e2e/harness"
)

// BaseSettings returns the variables of a ConfigMap in the Kubernetes base. The replacements are pairs of a text in it and the test's own.
func BaseSettings(t testing.TB, configMap string, replacements ...string) harness.Env {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(t), "deployments/kubernetes/kustomization.yaml"))
	harness.Must(t, err)
	var base struct {
		ConfigMaps []struct {
			Name     string
			Literals []string
		} `yaml:"configMapGenerator"`
	}
	harness.Must(t, yaml.Unmarshal([]byte(strings.NewReplacer(replacements...).Replace(string(text))), &base))
	env := harness.Env{}
	for _, m := range base.ConfigMaps {
		for _, literal := range m.Literals {
			if name, value, _ := strings.Cut(literal, "="); m.Name == configMap {
				env[name] = value
			}
		}
	}
	return env
}

// ShipUnderKills writes logs while sluice-agent sends them to a topic, and kills it ten times. Each agent has sent
// something before it dies, and the logs go on while none runs. At the end Kafka has all.
func (n *Node) ShipUnderKills(kafka *harness.Kafka, topic string, agent harness.Env) {
	// The containers pause in mid-event for as long as the test does.
	agent = agent.With(harness.Env{"SLUICE_SOURCE_PODS_MULTILINE_TIMEOUT": "10m"})
	binary := harness.BinaryOf(n.t, "sluice-agent")
	runOnce := func() {
		if result := harness.RunBinary(n.t, binary, agent, "run", "--once"); result.Code != 0 {
			n.t.Fatalf("sluice-agent run --once: %+v", result)
		}
	}
	runOnce() // rotations from before a source's first start are not its own
	for kill := range 10 {
		running := harness.NewSluice(n.t, binary, agent, "run")
		before := kafka.Ends(n.t, topic).Sum()
		harness.Start(n.t, running.Process)
		for range 3 {
			n.Step()
		}
		harness.Until(n.t, "the agent has sent events", func() bool { return kafka.Ends(n.t, topic).Sum() > before+int64(len(n.containers))/2 })
		for range 3 + kill%3 {
			n.Step()
			time.Sleep(time.Duration(n.random.IntN(150)) * time.Millisecond)
		}
		running.Kill()
		n.Step()
		n.Step()
	}
	n.Finish()
	runOnce()
}
