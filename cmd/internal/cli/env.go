package cli

import (
	"bufio"
	"flag"
	"fmt"

	"sluice/bridge/config"
)

// Variable is a row of `sluice env --json`.
type Variable struct {
	Section string `json:"section"`
	config.Variable
}

// EnvVerb lists the program's variables.
func EnvVerb(describe func() []config.Section) Verb {
	return Verb{
		Name: "env", Summary: "List every variable with its type, default and meaning",
		Flags: func(flags *flag.FlagSet) Action {
			return WithoutSettings(flags, "this lists what can be set, and the verb check tests what is set", listVariables(flags, describe))
		},
	}
}

func listVariables(flags *flag.FlagSet, describe func() []config.Section) Action {
	asJSON := flags.Bool("json", false, "print the variables as JSON")
	return func(c Console, _ []string) error {
		var rows []Variable
		for _, section := range describe() {
			for _, v := range section.Variables {
				rows = append(rows, Variable{section.Title, v})
			}
		}
		if *asJSON {
			return PrintJSON(c.Stdout, rows)
		}
		out := bufio.NewWriter(c.Stdout)
		for i, v := range rows {
			if i == 0 || v.Section != rows[i-1].Section {
				fmt.Fprintf(out, "# %s\n\n", v.Section)
			}
			fmt.Fprintf(out, "%s (%s", v.Name, v.Type)
			if v.Required {
				fmt.Fprint(out, "; required")
			} else if v.Default != "" {
				fmt.Fprint(out, "; default ", v.Default)
			}
			fmt.Fprintf(out, ")\n    %s\n\n", v.Meaning)
		}
		return out.Flush()
	}
}
