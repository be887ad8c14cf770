package sources_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/bridge/kafka/certtest"
	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// syslogStart is what stands before the text of an RFC 3164 message.
const syslogStart = "<134>Mar  1 12:00:00 web1 "

func port(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }

// rsyslog starts a relay to addr, and returns a connection to it. It has no
// queue, so it waits when sluice does.
func rsyslog(t *testing.T, addr, global, action string) net.Conn {
	t.Helper()
	harness.Need(t, "rsyslogd")
	dir, own := t.TempDir(), local.FreeAddr()
	conf := filepath.Join(dir, "rsyslog.conf")
	harness.Must(t, os.WriteFile(conf, fmt.Appendf(nil, `
global(workDirectory=%q %s)
main_queue(queue.type="Direct")
module(load="imptcp" threads="1")
input(type="imptcp" address="127.0.0.1" port=%q ruleset="relay")
ruleset(name="relay") {
	action(type="omfwd" target="127.0.0.1" port=%q action.resumeRetryCount="-1" action.resumeInterval="1" %s)
}
action(type="omfile" file="/dev/stderr")
`, dir, global, port(own), port(addr), action), 0o644))
	harness.Start(t, &local.Process{Name: "rsyslogd", Command: func() *exec.Cmd {
		return exec.Command("rsyslogd", "-n", "-i", "NONE", "-f", conf)
	}})
	return dial(t, own)
}

func rsyslogThroughOutage(t *testing.T, o *outage) {
	l := listen(t, o.Kafka, "syslog", "tcp", "KEEP_FIELDS", "none")
	f := startFeed(rsyslog(t, l.addr, "", `protocol="tcp"`), syslogStart, o.down, 2*flood)
	o.AwaitRecords(t, l.topic, 100)
	o.Begin()
	holdsBack(t, o, l.Sluice, f)
	o.End()
	exactlyOnce(t, o.Kafka, l.Sluice, l.topic, f.wait(t))
}

func udpThroughOutage(t *testing.T, o *outage) {
	l := listen(t, o.Kafka, "syslog", "udp", "KEEP_FIELDS", "none")
	conn, err := net.Dial("udp", l.addr)
	harness.Must(t, err)
	defer conn.Close()
	sent := 0
	send := func(count int) {
		for range count {
			_, err := conn.Write(text(syslogStart, sent, sent+1))
			harness.Must(t, err)
			sent++
		}
	}
	send(10)
	o.AwaitRecords(t, l.topic, 10)
	o.Begin()
	for l.Metrics(t).Sum("sluice_source_events_dropped_total", `reason="memory_full"`) == 0 && !isClosed(o.ending) {
		send(1000)
	}
	l.AwaitLog(t, "datagrams are being dropped")
	checkMemory(t, l.Sluice, memoryLimit)
	o.End()
	var dropped int
	harness.Until(t, "each datagram is stored or counted", func() bool {
		m := l.Metrics(t)
		dropped = int(m.Sum("sluice_source_events_dropped_total"))
		return dropped+int(m.Sum("sluice_source_events_delivered_total")) == sent
	})
	l.Terminate(t)
	r := harness.CheckRecords(o.Read(t, l.topic), harness.Want{"app": sent})
	if t.Logf("%d sent, %d stored, %d counted as dropped", sent, r.Stored, dropped); r.Lost != dropped || r.Repeated+r.Torn+r.Reordered > 0 {
		t.Error(r.Err())
	}
}

func TestRealLoggerInEveryForm(t *testing.T) {
	t.Parallel()
	harness.Need(t, "logger")
	k := harness.SharedKafka(t)
	for network, forms := range map[string][]string{
		"tcp": {"--tcp --rfc3164", "--tcp --rfc5424", "--tcp --rfc3164 --octet-count", "--tcp --rfc5424 --octet-count"},
		"udp": {"--udp --rfc3164", "--udp --rfc5424"},
	} {
		l, began := listen(t, k, "syslog", network), time.Now().Truncate(time.Second)
		for _, form := range forms {
			args := append(strings.Fields(form), "--server", "127.0.0.1", "--port", port(l.addr), "--priority", "local3.warning", "--tag", "shop", "--", "größe "+form)
			_, err := local.Output(exec.Command("logger", args...))
			harness.Must(t, err)
		}
		host, err := os.Hostname()
		harness.Must(t, err)
		unseen := " " + strings.Join(forms, ", ") + ","
		for _, r := range k.AwaitRecords(t, l.topic, len(forms)) {
			_, form, _ := strings.Cut(string(r.Value), "größe ")
			unseen = strings.Replace(unseen, " "+form+",", "", 1)
			millis, _ := strconv.ParseInt(header(r, "timestamp"), 10, 64)
			got := fmt.Sprint(header(r, "priority"), " ", header(r, "Facility"), " ", header(r, "Severity"), " ", header(r, "flume.syslog.status"))
			if at := time.UnixMilli(millis); got != "156 19 4 " || at.Before(began) || at.After(time.Now()) ||
				header(r, "host") == "" || !strings.HasPrefix(host, header(r, "host")) || (header(r, "version") == "1") != strings.Contains(form, "5424") {
				t.Errorf("%q has the headers %s", r.Value, r.Headers)
			}
		}
		if unseen != "" {
			t.Errorf("nothing came from%s", unseen)
		}
	}
}

func TestRsyslogAcrossACleanRestart(t *testing.T) {
	t.Parallel()
	k, authority := harness.SharedKafka(t), certtest.NewAuthority(t, "authority")
	server, client := authority.Issue(t, "sluice.test", time.Hour), authority.Issue(t, "relay.test", time.Hour)
	for name, c := range map[string]struct {
		network, global, action string
		lines                   int
		variables               []string
	}{
		"RFC 3164 lines":  {network: "tcp", lines: 5000, action: `protocol="tcp"`},
		"RFC 3164 by UDP": {network: "udp", lines: 50, action: `protocol="udp"`},
		"counted over TLS": {
			network: "tcp", lines: 5000,
			action: `protocol="tcp" TCP_Framing="octet-counted" template="RSYSLOG_ForwardFormat" ` +
				`StreamDriver="gtls" StreamDriverMode="1" StreamDriverAuthMode="x509/name" StreamDriverPermittedPeers="sluice.test"`,
			global: fmt.Sprintf("defaultNetstreamDriverCAFile=%q defaultNetstreamDriverCertFile=%q defaultNetstreamDriverKeyFile=%q",
				authority.CertFile, client.CertFile, client.KeyFile),
			variables: []string{"TLS_CERT_FILE", server.CertFile, "TLS_KEY_FILE", server.KeyFile, "TLS_CLIENT_CA_FILE", authority.CertFile},
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := listen(t, k, "syslog", c.network, append(c.variables, "KEEP_FIELDS", "none")...)
			relay := rsyslog(t, l.addr, c.global, c.action)
			_, err := relay.Write(text(syslogStart, 0, c.lines))
			harness.Must(t, err)
			if r := k.AwaitRecords(t, l.topic, c.lines)[0]; header(r, "host") != "web1" || header(r, "priority") != "134" {
				t.Errorf("%q has the headers %s", r.Value, r.Headers)
			}
			l.restart(t)
			awaitMetric(t, l.Sluice, "ready", 1)
			_, err = relay.Write(text(syslogStart, c.lines, 2*c.lines))
			harness.Must(t, err)
			harness.Eventually(t, func() error { return harness.CheckRecords(k.Read(t, l.topic), harness.Want{"app": 2 * c.lines}).Err() })
			exactlyOnce(t, k, l.Sluice, l.topic, harness.Want{"app": 2 * c.lines})
		})
	}
}

// The sender does as rsyslog does: it looks for the server's close before it writes.
func TestSyslogStoppedInMidStreamStoresAllThatWasWritten(t *testing.T) {
	t.Parallel()
	k := harness.SharedKafka(t)
	l := listen(t, k, "syslog", "tcp", "KEEP_FIELDS", "none")
	conn, closed := dial(t, l.addr), make(chan struct{})
	go func() {
		defer close(closed)
		_, _ = io.Copy(io.Discard, conn)
	}()
	f := startFeed(conn, syslogStart, closed, 0)
	k.AwaitRecords(t, l.topic, 100)
	l.Terminate(t)
	want := f.wait(t)
	harness.Must(t, harness.CheckRecords(k.Read(t, l.topic), want).Err())
}
