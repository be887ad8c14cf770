package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"sluice/cmd/internal/cli"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/configuration.md")

const (
	reference = "../../docs/configuration.md"
	generated = "<!-- The tables below come from the code: go test ./cmd/sluice -run Reference -update -->\n"
)

func TestReferenceMatchesEnv(t *testing.T) {
	_, listing, _ := sluice(t, "", "env")
	_, encoded, _ := sluice(t, "", "env", "--json")
	var variables []cli.Variable
	if err := json.Unmarshal([]byte(encoded), &variables); err != nil {
		t.Fatal(err)
	}
	var tables strings.Builder
	cell := strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "__", `\_\_`)
	for i, v := range variables {
		if v.Meaning == "" || !strings.Contains(listing, v.Name+" ("+v.Type) || !strings.Contains(listing, v.Meaning) {
			t.Errorf("`sluice env` does not explain %s", v.Name)
		}
		if i == 0 || v.Section != variables[i-1].Section {
			fmt.Fprintf(&tables, "\n## %s\n\n| Variable | Type | Default | Meaning |\n|---|---|---|---|\n", v.Section)
		}
		fallback := ""
		if v.Required {
			fallback = "required"
		} else if v.Default != "" {
			fallback = "`" + v.Default + "`"
		}
		fmt.Fprintf(&tables, "| `%s` | %s | %s | %s |\n", v.Name, v.Type, fallback, cell.Replace(v.Meaning))
	}
	page, err := os.ReadFile(reference)
	intro, have, _ := strings.Cut(string(page), generated)
	if err == nil && *update {
		err = os.WriteFile(reference, []byte(intro+generated+tables.String()), 0o644)
	} else if have != tables.String() {
		t.Errorf("%s is out of date; run: go test ./cmd/sluice -run Reference -update", reference)
	}
	if err != nil {
		t.Error(err)
	}
}
