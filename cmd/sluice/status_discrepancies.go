package main

import (
	"fmt"
	"io"
	"strings"

	"sluice/bridge/audit"
	"sluice/cmd/internal/cli"
)

// printSinkDiscrepancies lists the changes that workers have found and did not make themselves, if
// there are any.
func printSinkDiscrepancies(table io.Writer, s audit.Status) {
	if len(s.Discrepancies) == 0 {
		return
	}
	fmt.Fprintln(table, "SINK\tPARTITION\tDISCREPANCY\tCOUNT\tLAST\tMESSAGE")
	for _, d := range s.Discrepancies {
		fmt.Fprintf(table, "%s\t%s-%d\t%s\t%d\t%s\t%s\n", d.Sink, d.Topic, d.Partition, cli.Printable(d.Kind), d.Count, ago(d.Last, s.Time),
			cli.Printable(strings.Join(strings.Fields(d.Message), " ")))
	}
	fmt.Fprintln(table)
}
