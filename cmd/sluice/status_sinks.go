package main

import (
	"fmt"
	"io"
	"slices"

	"sluice/bridge/audit"
	"sluice/cmd/internal/cli"
)

// printTroubles says why partitions are stuck, if any is.
func printTroubles(table io.Writer, s audit.Status) {
	stuck := slices.DeleteFunc(slices.Clone(s.Partitions), func(p audit.PartitionStatus) bool { return p.Trouble == nil })
	if len(stuck) == 0 {
		return
	}
	fmt.Fprintln(table, "SINK\tSTUCK PARTITION\tLAST FAILED\tCAUSE")
	for _, p := range stuck {
		fmt.Fprintf(table, "%s\t%s-%d\t%s\t%s\n", p.Sink, p.Topic, p.Partition, ago(p.Trouble.Time, s.Time), cli.Printable(p.Trouble.Cause))
	}
	fmt.Fprintln(table)
}

// printDeadLetters says which sinks have passed records that readers do not see, if any has.
func printDeadLetters(table io.Writer, sinks []audit.DeadStatus) {
	if len(sinks) == 0 {
		return
	}
	fmt.Fprintln(table, "SINK\tDEAD LETTERS\tFILES\tFOLDER")
	for _, s := range sinks {
		atLeast := ""
		if s.Uncounted > 0 {
			atLeast = " or more"
		}
		fmt.Fprintf(table, "%s\t%d%s\t%d\t%s\n", s.Sink, s.Records, atLeast, s.Files+s.Uncounted, cli.Printable(s.Folder))
	}
	fmt.Fprint(table, "Readers do not see these records, whatever the lag. Mend their cause, then run `sluice replay`.\n\n")
}
