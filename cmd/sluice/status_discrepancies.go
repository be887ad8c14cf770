package main

import (
	"fmt"
	"io"
	"strings"

	"sluice/bridge/audit"
)

// printSinkDiscrepancies says what workers have found to be other than they left it, if anything.
func printSinkDiscrepancies(table io.Writer, s audit.Status) {
	if len(s.Discrepancies) == 0 {
		return
	}
	fmt.Fprintln(table, "SINK\tPARTITION\tDISCREPANCY\tCOUNT\tLAST\tMESSAGE")
	for _, d := range s.Discrepancies {
		fmt.Fprintf(table, "%s\t%s-%d\t%s\t%d\t%s\t%s\n", d.Sink, d.Topic, d.Partition, printable(d.Kind), d.Count, ago(d.Last, s.Time),
			printable(strings.Join(strings.Fields(d.Message), " ")))
	}
	fmt.Fprintln(table)
}
