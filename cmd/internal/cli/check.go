package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"time"

	"sluice/bridge/admin"
	"sluice/bridge/config"
	"sluice/internal/sourceagent"
)

const healthTimeout = 5 * time.Second

// CheckVerb checks a configuration. The text says what the program probes.
func CheckVerb(load Loader, probed string) Verb {
	return Verb{Name: "check", Summary: "Validate the configuration, then probe " + probed, Flags: load.check}
}

func (load Loader) check(flags *flag.FlagSet) Action {
	offline := flags.Bool("offline", false, "validate the configuration only, and probe nothing")
	asJSON := flags.Bool("json", false, "print the findings as JSON")
	return load.withAgent(func(c Console, agent Agent) (err error) {
		findings := agent.Check(context.Background(), *offline)
		if *asJSON {
			err = PrintJSON(c.Stdout, findings)
		} else {
			table := NewTable(c.Stdout)
			for _, f := range findings {
				fmt.Fprintf(table, "%s\t%s\t%s\n", f.Level, Printable(f.Subject), Printable(f.Message))
			}
			err = table.Flush()
		}
		if err == nil && slices.ContainsFunc(findings, func(f config.Finding) bool { return f.Level == config.Fail }) {
			return errors.New("a probe failed; see the findings marked fail")
		}
		return err
	})
}

// HealthVerb asks the admin server of a running agent.
func HealthVerb() Verb {
	return Verb{Name: "health", Summary: "Ask the running agent whether it is alive", Flags: askHealth}
}

func askHealth(flags *flag.FlagSet) Action {
	ready := flags.Bool("ready", false, "ask whether every source and sink is working")
	return func(c Console, _ []string) error {
		// Only the address matters here: other problems are the running agent's.
		var settings sourceagent.Settings
		s := c.Env.NewReader().Read(config.Prefix, &settings)
		if s.Failed("ADMIN_ADDR") || settings.AdminAddr == sourceagent.AdminOff {
			return config.Problems{{Variable: s.Key("ADMIN_ADDR"), Message: "must be the host:port of the running agent's admin server"}}
		}
		ctx, cancel := context.WithTimeout(context.Background(), healthTimeout)
		defer cancel()
		if err := admin.Probe(ctx, settings.AdminAddr, *ready); err != nil {
			return err
		}
		_, err := fmt.Fprintln(c.Stdout, "ok")
		return err
	}
}
