package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/types"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

func loadCompose(t *testing.T) types.Services {
	t.Helper()
	options, err := cli.NewProjectOptions([]string{shipped(t, "docker-compose.yml")}, cli.WithProfiles([]string{"monitoring", "metastore"}))
	harness.Must(t, err)
	project, err := options.LoadProject(t.Context())
	harness.Must(t, err)
	return project.Services
}

// environment returns a service's variables, with the stack's addresses and paths replaced.
func environment(service types.ServiceConfig, replacer *strings.Replacer) harness.Env {
	env := harness.Env{}
	for name, value := range service.Environment {
		env[name] = replacer.Replace(*value)
	}
	return env
}

func TestDockerComposeAcceptsTheFile(t *testing.T) {
	t.Parallel()
	for profile, want := range map[string]string{
		"":           "agent datanode kafka namenode sink writer",
		"metastore":  "agent datanode kafka metastore namenode sink writer",
		"monitoring": "agent datanode grafana kafka namenode prometheus sink writer",
	} {
		services := strings.Fields(run(t, shipped(t, "."), "docker-compose", "--profile="+profile, "config", "--services"))
		if got := strings.Join(slices.Sorted(slices.Values(services)), " "); got != want {
			t.Errorf("profile %q has %s, want %s", profile, got, want)
		}
	}
}

func TestComposeServicesArePinnedCheckedAndOnLoopback(t *testing.T) {
	t.Parallel()
	pinned := regexp.MustCompile(`^[a-z]+(/[a-z]+)?:v?\d+\.\d+\.\d+$`)
	for name, service := range loadCompose(t) {
		if service.Build == nil && (!pinned.MatchString(service.Image) || service.HealthCheck == nil) {
			t.Errorf("%s needs a pinned image and a health check", name)
		}
		if service.Build != nil && time.Duration(*service.StopGracePeriod) <= defaultShutdownTimeout(t) {
			t.Errorf("%s would be killed while it drains", name)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" || name == "sink" && port.Published != "" {
				t.Errorf("%s publishes %s:%s; it must be on loopback, and not fixed for a service that scales", name, port.HostIP, port.Published)
			}
		}
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == types.VolumeTypeBind && err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		for other, dependency := range service.DependsOn {
			if dependency.Condition != types.ServiceConditionHealthy {
				t.Errorf("%s does not wait for %s to be healthy", name, other)
			}
		}
	}
}

func TestTheComposeMetastoreKeepsItsDatabaseOnItsVolume(t *testing.T) {
	t.Parallel()
	service := loadCompose(t)["metastore"]
	env := environment(service, strings.NewReplacer())
	if env["SERVICE_NAME"] != "metastore" || service.Ports[0].Target != 9083 || !strings.Contains(service.HealthCheck.Test[3], "/9083") {
		t.Errorf("it runs %s, on %v, checked by %v", env["SERVICE_NAME"], service.Ports, service.HealthCheck.Test)
	}
	if volume := service.Volumes[0]; volume.Type != types.VolumeTypeVolume || !strings.Contains(env["SERVICE_OPTS"], "=jdbc:derby:"+volume.Target+"/") {
		t.Errorf("its volume is at %s, and it has %s", volume.Target, env["SERVICE_OPTS"])
	}
}

func TestTheComposeServicesShipEveryLineWithThreeWorkers(t *testing.T) {
	t.Parallel()
	services := loadCompose(t)
	kafka, hdfs := harness.Shared(t)
	logs := t.TempDir()
	addresses := strings.NewReplacer(composeKafka(t, services), kafka.Seeds(), services["writer"].WorkingDir, logs,
		*services["namenode"].Environment["CORE-SITE.XML_fs.defaultFS"], hdfs.URL)
	// In the image, hadoop is the superuser.
	harness.Must(t, hdfs.Client(t).Mkdir("/logs", 0o755))
	harness.Must(t, hdfs.Client(t).Chown("/logs", "hadoop", "supergroup"))

	command := services["writer"].Command
	writer := harness.Start(t, &local.Process{Name: "writer", Command: func() *exec.Cmd {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir = logs
		return cmd
	}})
	for service, want := range map[string]string{"agent": "/usr/bin/sluice-agent", "sink": "/usr/bin/sluice"} {
		if got := entryPoint(t, services[service].Build.Target); got != want {
			t.Fatalf("%s runs %s, want %s", service, got, want)
		}
	}
	agent := harness.NewSluice(t, harness.BinaryOf(t, "sluice-agent"), environment(services["agent"], addresses))
	harness.Start(t, agent.Process)
	var workers []*harness.Sluice
	for range 3 {
		workers = append(workers, harness.StartSluice(t, environment(services["sink"], addresses)))
	}
	all := append([]*harness.Sluice{agent}, workers...)
	awaitTwoPartitionsEach(t, workers)
	for _, s := range all {
		awaitReady(t, s)
		harness.MustRun(t, s.Env, "health")
	}
	keeper := harness.StartSluice(t, kafka.Env().With(harness.Env{ // for the series of tables, which need no metastore
		"SLUICE_SINK_TABLE_TYPE": "file", "SLUICE_SINK_TABLE_TOPICS": kafka.Topic(t, 1), "SLUICE_SINK_TABLE_PATH": t.TempDir() + "/day=%Y-%m-%d",
		"SLUICE_SINK_TABLE_TABLE": "logs", "SLUICE_SINK_TABLE_CATALOG": "thrift://" + local.FreeAddr(), "SLUICE_SINK_TABLE_TABLE_INTERVAL": "1s",
	}))
	t.Run("monitoring", func(t *testing.T) { checkMonitoring(t, append(slices.Clone(all), keeper)) })
	t.Run("reference", func(t *testing.T) { checkMetricsReference(t, append(slices.Clone(all), keeper)) })
	keeper.Terminate(t)
	t.Run("page", func(t *testing.T) {
		b := openBrowser(t, adminURL(agent))
		b.awaitText("body", "compose-agent", "Ready", "app tail", "backlog")
		b.await(`document.querySelectorAll("#links .moving").length`, "1")
		b.requireQuietConsole()
	})
	for _, worker := range workers {
		harness.Until(t, "each worker has stored lines", func() bool {
			return worker.Metrics(t).Sum("sluice_sink_events_delivered_total") > 0
		})
	}

	writer.Kill()
	written := slices.Sorted(strings.Lines(read(t, filepath.Join(logs, "app.log"))))
	kafka.AwaitRecords(t, "logs", len(written))
	kafka.AwaitNoLag(t, "sluice-lake", "logs")
	for _, s := range all {
		s.Terminate(t)
	}
	var stored []string
	hourly := regexp.MustCompile(`^/logs/\d{4}/\d\d/\d\d/\d\d/logs-`)
	for _, file := range hdfs.ReadTree(t, "/logs") {
		stored = slices.AppendSeq(stored, strings.Lines(string(file.Data)))
		if !hourly.MatchString(file.Path) {
			t.Errorf("%s is not in an hour's directory", file.Path)
		}
	}
	if slices.Sort(stored); len(written) == 0 || !slices.Equal(stored, written) {
		t.Errorf("the %d lines in HDFS are not the %d that were written", len(stored), len(written))
	}
}

// composeKafka returns the address that the broker advertises to other containers.
func composeKafka(t *testing.T, services types.Services) string {
	t.Helper()
	addr := regexp.MustCompile(`kafka:\d+`).FindString(*services["kafka"].Environment["KAFKA_ADVERTISED_LISTENERS"])
	for _, name := range []string{"agent", "sink"} {
		if got := *services[name].Environment["SLUICE_KAFKA_BROKERS"]; got != addr {
			t.Fatalf("%s connects to %s, and the broker advertises %s", name, got, addr)
		}
	}
	if path, fs := *services["sink"].Environment["SLUICE_SINK_LAKE_PATH"], *services["namenode"].Environment["CORE-SITE.XML_fs.defaultFS"]; !strings.HasPrefix(path, fs+"/") {
		t.Fatalf("the sink writes to %s, and the NameNode is %s", path, fs)
	}
	return addr
}

func awaitTwoPartitionsEach(t *testing.T, workers []*harness.Sluice) {
	t.Helper()
	harness.Eventually(t, func() error {
		owned, distinct := make([]int, len(workers)), map[string]bool{}
		for i, worker := range workers {
			for series := range worker.Metrics(t) {
				if strings.HasPrefix(series, "sluice_sink_lag_records{") {
					owned[i]++
					distinct[series] = true
				}
			}
		}
		if !slices.Equal(owned, []int{2, 2, 2}) || len(distinct) != 6 {
			return fmt.Errorf("the workers own %v of %d partitions", owned, len(distinct))
		}
		return nil
	})
}
