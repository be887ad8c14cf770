package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

type sample struct {
	Path     string        `env:"PATH" required:"true"`
	Codec    string        `env:"CODEC" default:"none" oneof:"none,gzip"`
	Wait     time.Duration `env:"WAIT" default:"5m" min:"1s"`
	Size     Size          `env:"SIZE" default:"1KiB"`
	On       bool          `env:"ON"`
	Topics   List          `env:"TOPICS"`
	Start    Pattern       `env:"START"`
	Password Secret        `env:"PASSWORD"`
}

func (*sample) Validate(*Scope) {}

func read(t *testing.T, env map[string]string) (sample, string) {
	for key, value := range env {
		t.Setenv("SLUICE_"+key, value)
	}
	var s sample
	r := NewReader()
	r.Read(Prefix, &s)
	r.Components("SINK", []string{"hdfs"})
	if _, err := r.Finish(); err != nil {
		return s, err.Error()
	}
	return s, ""
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	s, problems := read(t, map[string]string{
		"PATH": " /logs ", "CODEC": "GZip\r", "WAIT": "", "SIZE": "1.5 mib", "ON": "tRUE", "TOPICS": " a, b,,a ", "START": "^ ", "SINK_A_TYPE": " HDFS",
	})
	got := fmt.Sprintf("%q %s %v %d %v %q %q", s.Path, s.Codec, s.Wait, s.Size, s.On, s.Topics, s.Start.Regexp)
	if want := `"/logs" gzip 5m0s 1572864 true ["a" "b"] "^ "`; got != want || problems != "" {
		t.Errorf("got %s, want %s; %s", got, want, problems)
	}
}

func TestEveryProblemIsNamedAtOnce(t *testing.T) {
	_, problems := read(t, map[string]string{
		"CODEC": "lzo", "WAIT": "30", "SIZE": "1,5GB", "ON": "yes", "START": "(?=x)", "TOPIC": "a", "PASSWORDS": "hunter2",
		"SINK_MY_LAKE_TYPE": "hdfs", "SINK_B_TYPE": "s3", "SINK_B_PATH": "/x", "SINK_c_TYPE": "hdfs",
	})
	for _, want := range []string{
		"SLUICE_PATH: is required", `SLUICE_CODEC: "lzo" is not one of none, gzip`, `SLUICE_WAIT: "30" is not a duration`,
		"SLUICE_SIZE:", "SLUICE_ON:", "SLUICE_START:", "SLUICE_TOPIC: is unknown; the nearest known variable is SLUICE_TOPICS",
		"SLUICE_SINK_MY_TYPE: is not set, although SLUICE_SINK_MY_LAKE_TYPE is", `SLUICE_SINK_B_TYPE: "s3"`, "SLUICE_SINK_c_TYPE: a name",
	} {
		if !strings.Contains(problems, want) {
			t.Errorf("no %q in %s", want, problems)
		}
	}
	if strings.Contains(problems, "hunter2") || strings.Contains(problems, "SINK_B_PATH") {
		t.Errorf("it says too much: %s", problems)
	}
}

func TestValuesThatKeptTheirQuotesAreNamed(t *testing.T) {
	for _, c := range []struct{ name, value, warning, problem string }{
		{"START", `'ERROR|WARN'`, "matches only text with those quotes", ""},
		{"START", `"^\d+ \"x\"" # a comment`, "matches only text with those quotes", ""},
		{"START", "ERROR\r", "ends in a line break", ""},
		{"PATH", `"/var/log/*.log"`, keptQuotes, ""},
		{"PATH", "“/var/log”", keptQuotes, ""},
		{"TOPICS", `'a', 'b'`, keptQuotes, ""},
		{"PASSWORD", `'hunter2'`, keptQuotes, ""},
		{"PASSWORD_FILE", `'/run/secret'`, "", keptQuotes},
		{"WAIT", `"5m"`, "", keptQuotes},
		{"SINK_A_TYPE", `'hdfs'`, "", keptQuotes},
		{"START", `["]GET "`, "", ""},
		{"START", `"[^"]*"`, "", ""},
		{"PATH", `"$A" "$B"`, "", ""},
		{"PASSWORD", `'`, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("SLUICE_PATH", "/logs")
			t.Setenv("SLUICE_"+c.name, c.value)
			r := NewReader()
			r.Read(Prefix, &sample{})
			r.Components("SINK", []string{"hdfs"})
			for want, got := range map[*string]Problems{&c.warning: r.warnings, &c.problem: r.problems} {
				if *want == "" && len(got) > 0 || *want != "" && (len(got) != 1 || got[0].Variable != "SLUICE_"+c.name ||
					!strings.Contains(got[0].Message, *want) || strings.Contains(got[0].Message, "hunter2")) {
					t.Errorf("%s gave %v, want %q", c.value, got, *want)
				}
			}
		})
	}
}

func TestKubernetesServiceVariablesAreIgnored(t *testing.T) {
	env := map[string]string{"PATH": "/logs"}
	for _, service := range []string{"", "SINK_", "SINK_WORKERS_", "AGENT_"} {
		for _, name := range []string{"PORT", "SERVICE_HOST", "SERVICE_PORT", "SERVICE_PORT_ADMIN_HTTP", "PORT_9480_TCP", "PORT_514_UDP_ADDR"} {
			env[service+name] = "x"
		}
	}
	if _, problems := read(t, env); problems != "" {
		t.Error(problems)
	}
	if _, problems := read(t, map[string]string{"ADMIN_PORT": "9480"}); !strings.Contains(problems, "SLUICE_ADMIN_PORT: is unknown") {
		t.Errorf("a mistaken port gave %q", problems)
	}
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestASecretComesFromAFileAndIsNeverPrinted(t *testing.T) {
	s, problems := read(t, map[string]string{"PATH": "/logs", "PASSWORD_FILE": write(t, "\ufeffhunter2 \r\n")})
	encoded, _ := json.Marshal(s)
	if shown := fmt.Sprintf("%v %+v %#v %s", s, s, s, encoded); string(s.Password) != "hunter2 " || problems != "" || strings.Contains(shown, "hunter2") {
		t.Errorf("read %q (%s), shown as %s", string(s.Password), problems, shown)
	}
	if _, problems := read(t, map[string]string{"PASSWORD": "other"}); !strings.Contains(problems, "SLUICE_PASSWORD_FILE: is set together") {
		t.Errorf("both gave %q", problems)
	}
}

func TestEnvFileKeepsValuesAsWritten(t *testing.T) {
	values, problems := parseEnvFile("f", strings.Join([]string{
		"# a comment", "", "  export A = 1  # why", `B="^\d+ \"x\" \$1 # y"`, `C='a\b $HOME'`, "sluice_d=p$ss#w", "E=", "A=1",
	}, "\r\n"))
	want := map[string]string{"A": "1", "B": `^\d+ "x" $1 # y`, "C": `a\b $HOME`, "SLUICE_D": "p$ss#w", "E": ""}
	if !maps.Equal(values, want) || len(problems) > 0 {
		t.Errorf("got %q, %v", values, problems)
	}
}

func TestEnvFileProblemsNameTheLineAndNoValue(t *testing.T) {
	_, problems := parseEnvFile("f", "A=1\nhunter2\nB=\"hunter2\nA=hunter2\n")
	if text := problems.Error(); len(problems) != 3 || problems[2].Variable != "f, line 4" || strings.Contains(text, "hunter2") {
		t.Error(text)
	}
}

func TestTheRealEnvironmentWins(t *testing.T) {
	t.Setenv("SLUICE_A", "real")
	t.Cleanup(Clear)
	err := LoadFile(write(t, "\ufeffSLUICE_B=file\nSLUICE_A=file"))
	if got := os.Getenv("SLUICE_A") + " " + os.Getenv("SLUICE_B"); err != nil || got != "real file" {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzEnvFile(f *testing.F) {
	f.Add("A=1\nexport B='x y' # z\r\nC=\"\\\"\"")
	f.Fuzz(func(t *testing.T, text string) {
		values, _ := parseEnvFile("f", text)
		for key, value := range values {
			line := key + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
			if again, problems := parseEnvFile("f", line); len(problems) > 0 || again[key] != value || strings.ContainsRune(key+value, 0) {
				t.Errorf("%q read back as %q, %v", line, again, problems)
			}
		}
	})
}
