package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sluice/bridge/admin"
	"sluice/deployments/local"
)

// reloading is an agent with an env file.
type reloading struct {
	agentProcess
	file string
}

// settings turns NAME=value words, without the prefix, into the text of an env file.
func settings(words string) string {
	return "SLUICE_" + strings.Join(strings.Fields(words), "\nSLUICE_")
}

func startReloading(t *testing.T, words string) reloading {
	file := write(t, "sluice.env", settings(words))
	p := reloading{startProcess(t, "run --env-file "+file, ""), file}
	p.awaitLog(t, `"started"`)
	return p
}

// reload edits the file, sends SIGHUP, and returns the log up to a text.
func (p reloading) reload(t *testing.T, words, text string) string {
	t.Helper()
	if err := os.WriteFile(p.file, []byte(settings(words)), 0o600); err != nil {
		t.Fatal(err)
	}
	p.send(t, syscall.SIGHUP)
	return p.awaitLog(t, text)
}

func (p reloading) terminate(t *testing.T) {
	t.Helper()
	p.send(t, syscall.SIGTERM)
	p.requireEnd(t, "exit status 0")
}

func requireMetrics(t *testing.T, addr string, lines ...string) {
	t.Helper()
	response, err := http.Get("http://" + addr + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	for _, line := range lines {
		if !strings.Contains(string(body), "\n"+line+"\n") {
			t.Errorf("/metrics lacks %s", line)
		}
	}
}

func TestAReloadRefusesWhatWouldDeliverAllAgain(t *testing.T) {
	dir := t.TempDir()
	source := " SOURCE_APP_TYPE=tail SOURCE_APP_TOPIC=logs SOURCE_APP_PATHS=" + dir + "/*.log"
	sink := " SINK_LAKE_TYPE=file SINK_LAKE_TOPICS=logs SINK_LAKE_PATH=" + dir + "/%Y"
	const off = "ADMIN_ADDR=off"
	p := startReloading(t, off+source+sink)
	for variable, words := range map[string]string{
		"AGENT_ID":              source + sink + " AGENT_ID=other",
		"KAFKA_POSITIONS_TOPIC": source + sink + " KAFKA_POSITIONS_TOPIC=other",
		"SOURCE_WEB_TYPE":       strings.ReplaceAll(source, "_APP_", "_WEB_") + sink,
		"SINK_LAKE_PATH":        source + sink + " SINK_LAKE_GROUP_ID=other",
		"SINK_POND_PATH":        source + strings.ReplaceAll(sink, "_LAKE_", "_POND_"),
	} {
		if log := p.reload(t, off+words, "the reload is refused"); !strings.Contains(log, "SLUICE_"+variable+": ") || !strings.Contains(log, "delivered again") {
			t.Errorf("for %s the log has\n%s", variable, log)
		}
	}
	for _, words := range []string{
		source + strings.ReplaceAll(source, "_APP_", "_WEB_") + sink,                              // one more source
		source + strings.ReplaceAll(sink, "_LAKE_", "_POND_") + " SINK_POND_GROUP_ID=sluice-lake", // one less, and the same group
		sink + " AGENT_ID=other", // no source needs the id
	} {
		p.reload(t, off+words, `"reloaded;`)
	}
	p.terminate(t)
}

func TestAReloadOntoAPortInUseIsRolledBack(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	adminAddr, movedAddr, listenAddr, flumeAddr := local.FreeAddr(), local.FreeAddr(), local.FreeAddr(), local.FreeAddr()
	words := fmt.Sprintf("ADMIN_ADDR=%s FLUME_METRICS_ADDR=%s SOURCE_IN_TYPE=netcat SOURCE_IN_TOPIC=logs SOURCE_IN_LISTEN=tcp://%s", adminAddr, flumeAddr, listenAddr)
	p := startReloading(t, words)
	addrs := []string{adminAddr, flumeAddr, listenAddr}
	for i, addr := range addrs {
		if log := p.reload(t, strings.Replace(words, addr, taken.Addr().String(), 1), "the old one comes back"); !strings.Contains(log, "address already in use") {
			t.Errorf("the log lacks the cause:\n%s", log)
		}
		p.awaitLog(t, `"started"`)
		for _, addr := range addrs {
			conn, err := net.Dial("tcp", addr)
			if err != nil {
				t.Fatal(err)
			}
			conn.Close()
		}
		requireMetrics(t, adminAddr, fmt.Sprint(`sluice_config_reloads_total{result="rolled_back"} `, i+1), "sluice_config_last_reload_successful 0")
	}

	p.reload(t, strings.Replace(words, adminAddr, movedAddr, 1), `"reloaded;`)
	requireMetrics(t, movedAddr, `sluice_config_reloads_total{result="applied"} 1`, "sluice_config_last_reload_successful 1")
	if admin.Probe(t.Context(), adminAddr, false) == nil {
		t.Error("the old admin address still answers")
	}
	p.terminate(t)
}

func TestAReloadRefusesAnIcebergTableThatDoesNotFit(t *testing.T) {
	dir := t.TempDir()
	if code, _, stderr := sluice(t, "", "demo", "--iceberg", "--lines", "1", "--dir", dir); code != 0 {
		t.Fatal(stderr)
	}
	schema := write(t, "other.avsc", `{"type":"record","name":"r","fields":[{"name":"status","type":"boolean"}]}`)
	const words = "ADMIN_ADDR=off SOURCE_IN_TYPE=netcat SOURCE_IN_TOPIC=logs SOURCE_IN_LISTEN=tcp://127.0.0.1:0"
	p := startReloading(t, words)
	log := p.reload(t, words+` SINK_DEMO_TYPE=file SINK_DEMO_TOPICS=logs SINK_DEMO_FORMAT=parquet SINK_DEMO_PARSE=json
		SINK_DEMO_TABLE=default.access SINK_DEMO_TABLE_FORMAT=iceberg SINK_DEMO_SCHEMA=`+schema+" SINK_DEMO_PATH="+dir+"/default/access", `"level":"error"`)
	if !strings.Contains(log, "the reload is refused") || !strings.Contains(log, "SLUICE_SINK_DEMO_TABLE: ") {
		t.Errorf("the log has\n%s", log)
	}
	p.terminate(t)
}

func TestAReloadTakesTheLogLevelTheMemoryLimitAndSecretFiles(t *testing.T) {
	adminAddr, listenAddr, token := local.FreeAddr(), local.FreeAddr(), write(t, "token", "first")
	words := fmt.Sprintf("ADMIN_ADDR=%s SOURCE_IN_TYPE=http SOURCE_IN_TOPIC=logs SOURCE_IN_LISTEN=tcp://%s SOURCE_IN_TOKEN_FILE=%s", adminAddr, listenAddr, token)
	p := startReloading(t, words+" MEMORY_LIMIT=1GiB")
	requireMetrics(t, adminAddr, fmt.Sprint("go_gc_gomemlimit_bytes ", float64((1024-50)<<20)), "go_gc_gogc_percent 50")

	if err := os.WriteFile(token, []byte("second"), 0o600); err != nil {
		t.Fatal(err)
	}
	p.reload(t, words+" SINK_OUT_TYPE=logger SINK_OUT_TOPICS=other", `"reloaded;`)
	requireMetrics(t, adminAddr, fmt.Sprint("go_gc_gomemlimit_bytes ", float64((256-50)<<20)), "go_gc_gogc_percent 300")
	for token, want := range map[string]int{"first": http.StatusUnauthorized, "second": http.StatusMethodNotAllowed} {
		request, _ := http.NewRequest(http.MethodGet, "http://"+listenAddr, nil)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("the token %s got %s", token, response.Status)
		}
	}

	p.reload(t, words+" LOG_LEVEL=warn", "travels in clear")
	if log := p.reload(t, words+" LOG_LEVEL=loud", "the reload is refused"); strings.Contains(log, `"level":"info"`) {
		t.Errorf("at the level warn, the log has\n%s", log)
	}
	requireMetrics(t, adminAddr, "go_gc_gogc_percent 50")
	p.terminate(t)
}

func TestAReloadThatCannotFlushReportsItsLossAndGoesOn(t *testing.T) {
	adminAddr := local.FreeAddr()
	words := "SHUTDOWN_TIMEOUT=1s SOURCE_IN_TYPE=exec SOURCE_IN_TOPIC=logs SOURCE_IN_RESTART=false SOURCE_IN_COMMAND=date ADMIN_ADDR=" + adminAddr
	file := write(t, "sluice.env", settings(words))
	p := reloading{startProcess(t, "run --env-file "+file, "", "SLUICE_KAFKA_BROKERS="+local.FreeAddr()), file}
	p.awaitLog(t, "the command has ended")
	if log := p.reload(t, strings.Replace(words, "=date", "=true", 1), `"reloaded;`); !strings.Contains(log, "held 1 events that Kafka had not acknowledged") {
		t.Errorf("the log has\n%s", log)
	}
	requireMetrics(t, adminAddr, "sluice_config_unclean_stops_total 1")
	p.terminate(t)
}

func TestHangupsChangeNothingInASingleRun(t *testing.T) {
	gate := filepath.Join(t.TempDir(), "gate")
	p := startProcess(t, "run --once", "", "SLUICE_ADMIN_ADDR=off", "SLUICE_SOURCE_IN_TYPE=exec", "SLUICE_SOURCE_IN_TOPIC=logs",
		"PATH="+os.Getenv("PATH"), "SLUICE_SOURCE_IN_COMMAND=echo line; until [ -e "+gate+" ]; do sleep 0.05; done")
	p.awaitLog(t, `"started"`)
	p.send(t, syscall.SIGHUP)
	p.awaitLog(t, "SIGHUP changes nothing with --once")
	if err := os.WriteFile(gate, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	p.awaitLog(t, "finished: 1 sent to Kafka")
	p.requireEnd(t, "exit status 0")
}
