package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"slices"
	"time"

	"sluice/bridge"
	"sluice/bridge/tables"
	"sluice/cmd/internal/cli"
)

func syncVerb(flags *flag.FlagSet) cli.Action {
	sink := flags.String("sink", "", "only the tables of the sink or group called `NAME`")
	dryRun := flags.Bool("dry-run", false, "say what would be added, and change nothing")
	asJSON := flags.Bool("json", false, "print the tables as JSON")
	return withOperatorAgent(func(ctx context.Context, c cli.Console, agent *bridge.Agent) error {
		var all []tables.Synced
		err := agent.SyncTables(ctx, *sink, *dryRun, func(s tables.Synced) { all = append(all, s) })
		return printOutcome(c.Stdout, all, err, *asJSON, func() error { return printSynced(c.Stdout, all, *dryRun) })
	})
}

func printSynced(w io.Writer, all []tables.Synced, dryRun bool) error {
	table := cli.NewTable(w)
	hive := slices.DeleteFunc(slices.Clone(all), func(s tables.Synced) bool { return s.Files != nil })
	if len(all) == 0 {
		fmt.Fprintln(table, "No topic has a directory yet.")
	} else if len(hive) > 0 {
		fmt.Fprintln(table, "SINK\tTABLE\tDIRECTORIES\tNEW PARTITIONS\tNEW COLUMNS")
	}
	for _, s := range hive {
		columns := cmp.Or(firstFew(s.Columns), "-")
		if s.Created {
			columns = "all: the table is new"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\n", s.Sink, s.Table, s.Directories, s.Added, columns)
	}
	if len(hive) < len(all) {
		fmt.Fprintln(table, "SINK\tICEBERG TABLE\tNEW FILES")
	}
	for _, s := range all {
		if s.Files != nil {
			fmt.Fprintf(table, "%s\t%s\t%d\n", s.Sink, s.Table, *s.Files)
		}
	}
	if dryRun {
		fmt.Fprintln(table, "Nothing was changed.")
	}
	return table.Flush()
}

// printTables is the part of `status` that says how far each table is behind.
func printTables(table io.Writer, all []tables.Status) {
	printHiveTables(table, slices.DeleteFunc(slices.Clone(all), func(t tables.Status) bool { return t.Iceberg != nil }))
	printIcebergTables(table, slices.DeleteFunc(slices.Clone(all), func(t tables.Status) bool { return t.Iceberg == nil }))
}

func printHiveTables(table io.Writer, all []tables.Status) {
	if len(all) == 0 {
		return
	}
	fmt.Fprintln(table, "SINK\tTABLE\tBEHIND\tDIRECTORIES TO REGISTER\tSTATE")
	for _, t := range all {
		atMost, state := "", "up to date"
		switch {
		case t.Error != "":
			atMost, state = "at most ", cli.Printable(t.Error)
		case !t.Exists:
			state = "not created yet"
		case len(t.MissingColumns) > 0:
			state = "lacks the columns " + firstFew(t.MissingColumns)
		case t.Unregistered > 0:
			state = "waits for the keeper, or for `sluice tables sync`"
		}
		fmt.Fprintf(table, "%s\t%s\t%s%s\t%s%d\t%s\n", t.Sink, t.Table, atMost, time.Duration(t.BehindSeconds)*time.Second, atMost, t.Unregistered, state)
	}
	fmt.Fprintln(table)
}

func printIcebergTables(table io.Writer, all []tables.Status) {
	if len(all) == 0 {
		return
	}
	fmt.Fprintln(table, "SINK\tICEBERG TABLE\tBEHIND\tFILES TO ADD\tCOMPLETE THROUGH\tSTATE")
	for _, t := range all {
		atMost, complete, state := "", "-", "up to date"
		if through := t.Iceberg.CompleteThrough; !through.IsZero() {
			complete = through.Format(time.RFC3339)
		}
		switch {
		case t.Error != "":
			atMost, state = "at most ", cli.Printable(t.Error)
		case !t.Exists:
			state = "not created yet"
		case t.Iceberg.LeftOutFiles > 0:
			state = fmt.Sprintf("lacks %d files that could not be added; `sluice verify` lists them", t.Iceberg.LeftOutFiles)
		case t.Iceberg.WaitingFiles > 0:
			state = "waits for the keeper, or for `sluice tables sync`"
		}
		fmt.Fprintf(table, "%s\t%s\t%s%s\t%s%d\t%s\t%s\n", t.Sink, t.Table, atMost, time.Duration(t.BehindSeconds)*time.Second, atMost, t.Iceberg.WaitingFiles, complete, state)
	}
	fmt.Fprintln(table)
}
