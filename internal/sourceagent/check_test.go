package sourceagent

import (
	"slices"
	"testing"

	"github.com/rs/zerolog"

	"sluice/bridge/config"
)

func TestCheckAsksAboutTheTransactionalIDsThatSourcesUse(t *testing.T) {
	env := config.Environment{"SLUICE_KAFKA_BROKERS": "localhost:9092", "SLUICE_AGENT_ID": "rack 1/web"}
	for name, variable := range map[string]string{"tail": "PATHS", "spool": "DIR", "exec": "COMMAND"} {
		prefix := "SLUICE_SOURCE_" + variable + "_"
		env[prefix+"TYPE"], env[prefix+"TOPIC"], env[prefix+variable] = name, "logs", t.TempDir()
	}
	agent, err := Load(env, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	if got, want := agent.Use().TransactionalIDs, []string{"sluice/rack%201%2Fweb/dir", "sluice/rack%201%2Fweb/paths"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
