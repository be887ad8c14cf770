package harness

import (
	"encoding/json"
	"testing"
)

// Discrepancy is something that sluice has found to be other than it left it.
type Discrepancy struct{ Kind, Message string }

// Discrepancies returns those that `sluice status` lists, of sinks and of sources.
func Discrepancies(t testing.TB, env Env) []Discrepancy {
	t.Helper()
	var status struct {
		Discrepancies []Discrepancy
		Sources       []struct{ Discrepancies map[string]Discrepancy }
	}
	Must(t, json.Unmarshal([]byte(MustRun(t, env, "status", "--json").Stdout), &status))
	all := status.Discrepancies
	for _, source := range status.Sources {
		for kind, d := range source.Discrepancies {
			all = append(all, Discrepancy{kind, d.Message})
		}
	}
	return all
}
