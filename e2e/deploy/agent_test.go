package deploy

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// No agent id is set, so this holds the two defaults to each other too.
func TestPositionsCarryOverWhenAHostSwitchesBinary(t *testing.T) {
	t.Parallel()
	kafka, _ := harness.Shared(t)
	topic, path := kafka.Topic(t, 1), t.TempDir()+"/app.log"
	env := kafka.Env().With(harness.Env{"SLUICE_SOURCE_SWITCH_TYPE": "tail", "SLUICE_SOURCE_SWITCH_PATHS": path + "*", "SLUICE_SOURCE_SWITCH_TOPIC": topic})
	log, agentBinary := harness.NewLog(t, path, "app"), harness.BinaryOf(t, "sluice-agent")
	for _, binary := range []string{harness.ReleaseBinary(t, harness.LatestRelease), agentBinary, harness.Binary(t), agentBinary} {
		harness.Must(t, log.Write(1000))
		harness.Must(t, log.Rotate())
		harness.Must(t, log.Write(1000))
		if result := harness.RunBinary(t, binary, env, "run", "--once"); result.Code != 0 || !strings.Contains(result.Stderr, "finished: 2,000 sent to Kafka") {
			t.Fatalf("%s should send just the new lines: %+v", binary, result)
		}
	}
	harness.Must(t, harness.CheckRecords(kafka.Read(t, topic), harness.Want{"app": log.Lines}).Err())

	// Both look at the same things.
	if agent, full := harness.RunBinary(t, agentBinary, env, "check"), harness.MustRun(t, env, "check"); agent.Code != 0 || !slices.Equal(subjects(agent), subjects(full)) {
		t.Errorf("sluice-agent check exited %d with\n%s\nand sluice check has\n%s", agent.Code, agent.Stdout, full.Stdout)
	}
}

// subjects returns the level and subject of each finding that `check` has printed.
func subjects(check harness.Result) []string {
	return regexp.MustCompile(`(?m)^\w+ +\S+( \S+)*`).FindAllString(check.Stdout, -1)
}

func TestTheAgentsPackageSendsALog(t *testing.T) {
	t.Parallel()
	checkAgentPackage(t, pack(t, "sluice-agent"))
}

// checkAgentPackage unpacks a .deb, fills in its settings as their comments say, and runs its unit's command line.
func checkAgentPackage(t *testing.T, deb string) {
	settings, start := unpack(t, deb, "sluice-agent")
	kafka, _ := harness.Shared(t)
	topic, dir := kafka.Topic(t, 1), t.TempDir()
	write(t, settings, strings.NewReplacer("#SLUICE_", "SLUICE_", "web-1", topic, "/var/log/app", dir, "=logs", "="+topic).Replace(read(t, settings)))
	harness.Must(t, harness.NewLog(t, dir+"/app.log", "app").Write(5000))
	agent := harness.NewSluice(t, start[0], kafka.Env(), start[1:]...)
	harness.Start(t, agent.Process)
	kafka.AwaitRecords(t, topic, 5000)
	if health := harness.RunBinary(t, start[0], agent.Env, "health"); health.Code != 0 {
		t.Errorf("%+v", health)
	}
	checkReload(t, "sluice-agent", settings, agent.Process)
	agent.Terminate(t)
	harness.Must(t, harness.CheckRecords(kafka.Read(t, topic), harness.Want{"app": 5000}).Err())
}

func TestThePackagesShareNoFile(t *testing.T) {
	t.Parallel()
	owners := map[string]string{}
	for _, name := range commands {
		deb, control := pack(t, name), t.TempDir()
		for line := range strings.Lines(run(t, control, "dpkg-deb", "--contents", deb)) {
			if path := strings.Fields(line)[5]; line[0] != 'd' {
				if other, taken := owners[path]; taken {
					t.Errorf("%s and %s both have %s", other, name, path)
				}
				owners[path] = name
			}
		}
		run(t, control, "dpkg-deb", "--control", deb, control)
		if got := setting(t, read(t, control+"/control"), "Package: "); got != name {
			t.Errorf("%s calls itself %s", name, got)
		}
		for _, file := range []string{"conffiles", "postinst", "prerm", "postrm"} {
			named := regexp.MustCompile(`([\w@-]+)\.(?:env|service)|/var/cache/(\S+)`).FindAllStringSubmatch(read(t, control+"/"+file), -1)
			if len(named) == 0 || slices.ContainsFunc(named, func(match []string) bool { return match[1]+match[2] != name }) {
				t.Errorf("the %s of %s must touch its own files only, and has %q", file, name, named)
			}
		}
	}
}

// Apart from names and scratch space, a setting of one unit belongs in the other too.
func TestTheUnitsHaveTheSameSettings(t *testing.T) {
	t.Parallel()
	own := regexp.MustCompile(`(?m)^(#|Description=|Documentation=|ExecStart=|CacheDirectory|Environment=TMPDIR=).*\n`)
	settings := func(name string) string {
		ownPaths := strings.NewReplacer("/usr/bin/"+name+" ", "COMMAND ", "/etc/sluice/"+name+".env", "FILE")
		return ownPaths.Replace(own.ReplaceAllString(read(t, shipped(t, "deployments/systemd/"+name+".service")), ""))
	}
	if agent, full := settings("sluice-agent"), settings("sluice"); agent != full {
		t.Errorf("sluice-agent.service has\n%s\nand sluice.service\n%s", agent, full)
	}
}

// stage returns a stage of the Dockerfile, or for "" the last one, which a build without a target makes.
func stage(t *testing.T, name string) string {
	t.Helper()
	for _, text := range slices.Backward(strings.Split(read(t, shipped(t, "deployments/Dockerfile")), "\nFROM ")) {
		if first, _, _ := strings.Cut(text, "\n"); name == "" || strings.HasSuffix(first, " AS "+name) {
			return text
		}
	}
	t.Fatalf("the Dockerfile has no stage %s", name)
	return ""
}

// entryPoint returns the path of the executable that a target of the Dockerfile runs.
func entryPoint(t *testing.T, target string) string {
	t.Helper()
	return strings.Trim(setting(t, stage(t, target), "ENTRYPOINT "), `["]`)
}
