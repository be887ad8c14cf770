//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

const (
	// One line in rareEvery ends in rareText, which each pattern and the mask find something in. No other line has anything.
	rareEvery  = 1000
	rareText   = " /readyz Password=hunter2 4111111111111111 078-05-1120 bob@example.com 10.1.2.3 Bearer mF_9.B5f-4"
	rareMasked = " /readyz Password=hunter2 MASKED_CARD 078-05-1120 MASKED_EMAIL MASKED_IP Bearer MASKED_TOKEN"
)

var rarePatterns = []string{`healthz|readyz`, `(?i)password=\S+`, `\b\d{16}\b`, `\d{3}-\d{2}-\d{4}`}

// patterns measures what interceptors and containers' formats add to tailing, on a quarter of the lines.
// sluice-agent runs them, since sluice's longer start would flatter the ratios.
func (r *rig) patterns(b *testing.B) {
	log := newRareLog(b, *lines/4)
	// Each entry counts as the plain file's bytes, so that ratios are for a line.
	tail := func(name, file string, want digest, settings ...harness.Env) entry {
		return r.agentSource(b, "sluice-agent, "+name, input{glob: file, digest: want, bytes: log.bytes}, settings...)
	}
	all := log.digestWith(func(line string) string { return line })
	entries := []entry{tail("plain", log.plain, all)}
	for _, pattern := range rarePatterns {
		re := regexp.MustCompile(pattern)
		replaced := log.digestWith(func(line string) string { return re.ReplaceAllString(line, "gone") })
		entries = append(entries,
			tail("filter "+pattern, log.plain, log.ordinary, intercepted("regex_filter"),
				harness.Env{"SLUICE_INTERCEPTOR_ONE_PATTERN": pattern, "SLUICE_INTERCEPTOR_ONE_EXCLUDE": "true"}),
			tail("replace "+pattern, log.plain, replaced, intercepted("search_replace"),
				harness.Env{"SLUICE_INTERCEPTOR_ONE_PATTERN": pattern, "SLUICE_INTERCEPTOR_ONE_REPLACEMENT": "gone"}))
	}
	masked := log.digestWith(strings.NewReplacer(rareText, rareMasked).Replace)
	containers := harness.Env{"SLUICE_SOURCE_APP_FORMAT": "container"}
	r.tables = append(r.tables, compare(b, "Patterns and containers, file to Kafka", append(entries,
		tail("mask", log.plain, masked, intercepted("mask")),
		tail("CRI", log.cri, all, containers),
		tail("CRI with presets", log.cri, all, containers, harness.Env{"SLUICE_SOURCE_APP_MULTILINE_PRESETS": "java,python,go"}),
		tail("Docker", log.docker, all, containers),
	)...))
	compare(b, "The whole log, file to Kafka", r.agentSource(b, "sluice-agent", r.log))
}

func intercepted(kind string) harness.Env {
	return harness.Env{"SLUICE_SOURCE_APP_INTERCEPTORS": "one", "SLUICE_INTERCEPTOR_ONE_TYPE": kind}
}

// agentSource is an entry of the sluice-agent that lies beside the measured sluice.
func (r *rig) agentSource(b *testing.B, name string, in input, settings ...harness.Env) entry {
	return r.sourceOf(b, name, in, func(topic string) figures {
		env := harness.Env{"SLUICE_AGENT_ID": harness.Name(b), "SLUICE_ADMIN_ADDR": local.FreeAddr()}
		env = env.With(r.kafka.Env(), tailSource(in.glob, topic)).With(settings...)
		return start(b, env, filepath.Join(filepath.Dir(*binary), "sluice-agent"), "run", "--once").untilExit(b)
	})
}

// rareLog is the same lines in three files. They are an accessLog's, with names in place of the clients' addresses.
type rareLog struct {
	plain, cri, docker string
	bytes              int64    // of plain
	ordinary           digest   // of the lines without rareText
	rare               []string // the others
}

func newRareLog(b *testing.B, lines int) rareLog {
	dir := filepath.Join(b.TempDir(), "shop_web-5d78c9869d-x7k2p_0a1b2c3d-1111-2222-3333-444455556666")
	log := rareLog{plain: dir + "/access.log", cri: dir + "/cri/0.log", docker: dir + "/docker/0.log"}
	var files []*bufio.Writer
	for _, name := range []string{log.plain, log.cri, log.docker} {
		harness.Must(b, os.MkdirAll(filepath.Dir(name), 0o755))
		file, err := os.Create(name)
		harness.Must(b, err)
		out := bufio.NewWriterSize(file, 1<<20)
		files = append(files, out)
		defer func() {
			harness.Must(b, out.Flush())
			harness.Must(b, file.Close())
		}()
	}
	access := newAccessLog()
	for i := range lines {
		line := bytes.Replace(access.appendLine(nil), []byte("."), []byte("-"), 3)
		if i%rareEvery == 0 {
			line = append(line, rareText...)
			log.rare = append(log.rare, string(line))
		} else {
			log.ordinary.add(line)
		}
		log.bytes += int64(len(line)) + 1
		at := access.now.Add(time.Duration(scatter(uint64(i)) % 1000)).Format(time.RFC3339Nano)
		fmt.Fprintf(files[0], "%s\n", line)
		fmt.Fprintf(files[1], "%s stdout F %s\n", at, line)
		fmt.Fprintf(files[2], `{"log":"%s\n","stream":"stdout","time":"%s"}`+"\n", bytes.ReplaceAll(line, []byte(`"`), []byte(`\"`)), at)
	}
	return log
}

// digestWith is that of all lines, with the rare ones changed.
func (l rareLog) digestWith(change func(line string) string) digest {
	d := l.ordinary
	for _, line := range l.rare {
		d.add([]byte(change(line)))
	}
	return d
}
