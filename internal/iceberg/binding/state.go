package binding

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"sluice/internal/iceberg/catalog"
	"sluice/internal/rows"
	"sluice/internal/schema"
)

// metadataColumns are the names under which engines offer a row's file, position and the like.
var metadataColumns = []string{"_file", "_pos", "_deleted", "_spec_id", "_partition"}

// state is what rows depend on in a table, which need not exist yet.
type state struct {
	id      string // the UUID; empty before the table is created
	schema  *iceberg.Schema
	schemas []*iceberg.Schema // all that it has had, the oldest first
	mapping iceberg.NameMapping
	lastID  int // of its fields
	spec    iceberg.PartitionSpec

	partitionNames []string // in all its specs
}

func stateOf(t *catalog.Table) state {
	s := state{
		id: t.TableUUID().String(), schema: t.CurrentSchema(), schemas: slices.Clone(t.Schemas()),
		mapping: t.NameMapping(), lastID: t.LastColumnID(), spec: t.PartitionSpec(),
	}
	slices.SortFunc(s.schemas, func(a, b *iceberg.Schema) int { return a.ID - b.ID })
	for _, spec := range t.PartitionSpecs() {
		for _, f := range spec.Fields() {
			s.partitionNames = append(s.partitionNames, f.Name)
		}
	}
	return s
}

// with returns the state after columns have been added.
func (s state) with(more *extension) state {
	s.schema, s.schemas, s.lastID = more.schema, append(slices.Clip(s.schemas), more.schema), more.lastID
	return s
}

// bind returns either how rows are written for the table, or what it needs first. An error is the reason why it is unfit.
func (s state) bind(d rows.Demand) (*rows.Binding, *extension, error) {
	body, added, err := s.rowTypes(d)
	if err != nil {
		return nil, nil, err
	}
	wanted := body
	if d.Grow != nil {
		wanted = d.Grow(body)
	}
	stored := joined(body, added).Stored()
	partitioning, err := s.partitioningOf(stored) // before any column is added to a table that is unfit
	if err != nil {
		return nil, nil, err
	}
	if more := s.extend(joined(wanted, added)); len(more.added) > 0 {
		return nil, more, nil
	}
	switch {
	case stored.Columns == 0:
		return nil, nil, errors.New("it has no column that sluice can fill; add one, or set SCHEMA or EVOLVE")
	case stored.Columns > schema.MaxStoredColumns:
		return nil, nil, fmt.Errorf("it has %d columns, and the limit is %d; set SCHEMA to those that the bodies fill, without EVOLVE", stored.Columns, schema.MaxStoredColumns)
	}
	return &rows.Binding{
		TableID: s.id, Version: fmt.Sprint(s.id, s.schema.ID, s.schema, s.lastID, len(s.schemas), s.spec.ID(), s.spec, s.mapping, s.partitionNames),
		Body: body, Added: added, Stored: stored, NewPartitioner: partitioning.newPartitioner,
	}, nil, nil
}

// bindExtended is bind for the table as it would be with the columns that it lacks. It returns that state too, and their names.
func (s state) bindExtended(d rows.Demand) (b *rows.Binding, extended state, added []string, err error) {
	b, more, err := s.bind(d)
	if err != nil || b != nil {
		return b, s, nil, err
	}
	extended = s.with(more)
	if b, _, err = extended.bind(d); err == nil && b == nil {
		err = fmt.Errorf("it would still lack columns after %q were added; rename those that have such names", more.added)
	}
	return b, extended, more.added, err
}

// rowTypes returns the types that encode a row's two parts. A declared field that the table lacks has no ID in them.
func (s state) rowTypes(d rows.Demand) (body, added *schema.Type, err error) {
	names := s.names(d.Grow != nil)
	all := s.schema.Fields()
	ofBody, ofAdded := all, []iceberg.NestedField(nil)
	if d.Added != nil {
		for _, f := range d.Added.Fields {
			if i := names.columnCalled(f.Name, ofBody); i >= 0 {
				ofAdded = append(ofAdded, ofBody[i])
				ofBody = slices.Concat(ofBody[:i], ofBody[i+1:])
			}
		}
	}
	if body, err = names.recordOf(ofBody, 1); err != nil {
		return nil, nil, err
	}
	if added, err = names.recordOf(ofAdded, 1); err != nil {
		return nil, nil, err
	}
	if d.Added != nil {
		if added, err = added.Fit(d.Added); err != nil {
			return nil, nil, err
		}
	}
	body.Taken = slices.Concat(namesOf(ofAdded), s.partitionNames)
	switch {
	case d.Grow != nil:
		if body.Taken = append(body.Taken, metadataColumns...); d.Declared != nil {
			body.CountAsIn(d.Declared)
		}
	case d.Declared != nil:
		body, err = body.Fit(d.Declared)
	}
	return body, added, err
}

// joined returns a record with the fields of two. The second may be nil.
func joined(first, second *schema.Type) *schema.Type {
	if second == nil {
		return first
	}
	return &schema.Type{Kind: schema.Record, Fields: slices.Concat(first.Fields, second.Fields), Columns: first.Columns + second.Columns}
}

func namesOf(fields []iceberg.NestedField) (names []string) {
	for _, f := range fields {
		names = append(names, f.Name)
	}
	return names
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}
