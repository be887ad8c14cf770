package audit

import (
	"context"
	"fmt"

	"sluice/bridge/outputs"
	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/parallel"
	"sluice/sinks/rootdir"
)

// tableReadings bounds how often a table is read, while others change it so quickly that files go before they are checked.
const tableReadings = 3

// TableReport says what has become of the files that a sink's receipts name for one Iceberg table.
type TableReport struct {
	Table     string `json:"table"`
	InTable   int    `json:"files_in_table"` // the outputs of merges too
	Waiting   int    `json:"files_waiting"`
	Replaced  int    `json:"files_replaced"`  // merged or expired by sluice
	Rewritten int    `json:"files_rewritten"` // gone from the table after another writer's delete, compaction or rollback
	Unchecked int    `json:"files_unchecked"` // not in the table, and older than the keeper's batches
}

// tableCheck is one reading of one table.
type tableCheck struct {
	sink    outputs.FileSink
	state   batches.State
	report  TableReport
	faults  []Fault
	present []namedFile // must be on the file system
}

// checkTables holds a sink's Iceberg tables against its receipts. It comes after those are read, so the tables are at least as new.
func (v *verification) checkTables(ctx context.Context, sink outputs.FileSink) error {
	tableOf, byTable := sink.Iceberg.FileSorter(), map[catalog.Ref][]namedFile{}
	var outside []namedFile
	for _, f := range v.namedFiles(sink) {
		if ref, ok := tableOf(f.File.File); ok {
			byTable[ref] = append(byTable[ref], f)
		} else {
			outside = append(outside, f)
		}
	}
	refs, err := sink.Iceberg.TablesOf(ctx, v.topics)
	if err != nil {
		return err
	}
	for _, ref := range refs {
		var c *tableCheck
		for reading, last := 0, ""; reading < tableReadings; reading++ {
			c = v.checkTable(ctx, sink, ref, byTable[ref])
			if len(c.faults) == 0 || c.state.Table.Table == nil || c.state.Table.MetadataFile == last {
				break
			}
			last = c.state.Table.MetadataFile
		}
		v.addFault(c.faults...)
		v.report.Tables = append(v.report.Tables, c.report)
		if v.opts.Window.whole() {
			v.report.Expired += c.state.InTable.Records
		}
		if v.readsFiles() {
			v.report.Files += len(c.present)
		}
	}
	changes := v.readChanges(ctx, sink)
	if changes == nil {
		return nil
	}
	if v.countExpired(changes); !v.readsFiles() {
		return nil
	}
	outside = holders(outside, changes)
	v.opts.Progress.AllFiles.Add(int64(len(outside)))
	v.report.Files += len(outside)
	return v.checkNamed(ctx, sink, outside, nil)
}

func (v *verification) checkTable(ctx context.Context, sink outputs.FileSink, ref catalog.Ref, files []namedFile) *tableCheck {
	c := &tableCheck{sink: sink, report: TableReport{Table: ref.Name}}
	state, catalogErr, err := sink.Iceberg.ReadState(ctx, ref)
	if c.state = state; err == nil {
		err = catalogErr
	}
	var account *batches.Account
	if err == nil {
		account, err = state.Account(ctx)
	}
	if err != nil {
		c.faults = append(c.faults, Fault{Kind: Unreadable, File: sink.Root.URL(ref.Dir), Message: fmt.Sprintf("table %s: %v", ref.Name, err)})
		return c
	}
	for _, f := range files {
		c.account(account, f)
	}
	if v.opts.Window.whole() {
		for _, output := range account.Outputs {
			c.accountAdded(account, namedFile{File: rootdir.Locate(output, "")})
		}
	}
	if v.readsFiles() {
		v.checkPresent(ctx, c)
	}
	return c
}

func (c *tableCheck) account(a *batches.Account, f namedFile) {
	switch folder := f.ledger.Folder(); {
	case c.state.Waits(folder, f.end):
		c.report.Waiting++
		c.present = append(c.present, f)
	case a.Fate(f.Path) == batches.Unknown && c.state.HasAged(folder, f.end):
		c.report.Unchecked++
	default:
		c.accountAdded(a, f)
	}
}

// accountAdded takes a file that a batch in the table should have brought.
func (c *tableCheck) accountAdded(a *batches.Account, f namedFile) {
	fault := func(kind FaultKind, format string, args ...any) {
		c.faults = append(c.faults, Fault{Kind: kind, Range: f.offsets(), File: c.sink.Root.URL(f.Path), Message: "table " + c.report.Table + " " + fmt.Sprintf(format, args...)})
	}
	switch a.Fate(f.Path) {
	case batches.InTable:
		c.report.InTable++
		if c.present = append(c.present, f); !a.Agrees(f.File.File) {
			fault(Count, "lists the file with another length or count of records than its receipt has")
		}
	case batches.Replaced:
		c.report.Replaced++
	case batches.Rewritten:
		c.report.Rewritten++
	case batches.Twice:
		fault(Duplicate, "has the file's %d records twice: it lists the file twice, or beside the file that it was merged into", f.Records)
	case batches.LeftOut:
		fault(Absent, "lacks the file's %d records: %s; `sluice offsets reset` stores them again", f.Records, a.Reasons[f.Path])
	default:
		fault(Absent, "lacks the file's %d records, and no merge, expiry or other writer explains that; `sluice offsets reset` stores them again", f.Records)
	}
}

func (v *verification) checkPresent(ctx context.Context, c *tableCheck) {
	v.opts.Progress.AllFiles.Add(int64(len(c.present)))
	faults := make([]Fault, len(c.present))
	_ = parallel.Each(ctx, c.present, func(ctx context.Context, i int, f namedFile) error { // it fails only with ctx, which the caller reports
		defer v.opts.Progress.Files.Add(1)
		kind, message := v.checkFile(ctx, c.sink.Root, f.File, nil)
		faults[i] = Fault{Kind: kind, Range: f.offsets(), File: c.sink.Root.URL(f.Path), Message: message}
		return nil
	})
	for _, f := range faults {
		if f.Kind != "" {
			c.faults = append(c.faults, f)
		}
	}
}
