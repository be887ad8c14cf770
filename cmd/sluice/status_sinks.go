package main

import (
	"fmt"
	"io"
	"slices"

	"sluice/bridge/audit"
)

// printTroubles says why partitions are stuck, if any is.
func printTroubles(table io.Writer, s audit.Status) {
	stuck := slices.DeleteFunc(slices.Clone(s.Partitions), func(p audit.PartitionStatus) bool { return p.Trouble == nil })
	if len(stuck) == 0 {
		return
	}
	fmt.Fprintln(table, "SINK\tSTUCK PARTITION\tLAST FAILED\tCAUSE")
	for _, p := range stuck {
		fmt.Fprintf(table, "%s\t%s-%d\t%s\t%s\n", p.Sink, p.Topic, p.Partition, ago(p.Trouble.Time, s.Time), printable(p.Trouble.Cause))
	}
	fmt.Fprintln(table)
}
