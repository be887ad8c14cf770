package snapshots

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/stamp"
	"sluice/sinks/receipt"
)

// Iceberg keeps statistics for so many columns, unless the table says otherwise.
const (
	inferredColumnsKey = "write.metadata.metrics.max-inferred-column-defaults"
	inferredColumns    = 100
)

// Describe returns the manifest's entry for a file that a worker has published, from the file's footer.
// After an *UnusableError another try is in vain.
func (t Table) Describe(ctx context.Context, f receipt.File) (iceberg.DataFile, error) {
	footer, columns, err := t.readColumns(ctx, f)
	if err != nil {
		return nil, err
	}
	text := footer.KeyValueMetadata().FindValue(stamp.Key)
	if text == nil {
		return nil, unusable("it was not written for an Iceberg table")
	}
	s, err := stamp.Parse(*text)
	switch {
	case errors.Is(err, stamp.ErrLater):
		return nil, err
	case err != nil:
		return nil, unusable("its footer is damaged: %v", err)
	case s.Table != t.TableUUID().String():
		return nil, unusable("it was written for an earlier table of this name")
	}
	if err := t.checkRequired(t.CurrentSchema().Fields(), columns); err != nil {
		return nil, err
	}
	spec, err := t.Spec(s.Spec)
	if err != nil {
		return nil, unusable("%v", err)
	}
	args := table.DataFileArgs{Schema: columns, Spec: spec.PartitionSpec, PartitionValues: map[int]any{}}
	fields := spec.PartitionType(spec.Schema).FieldList
	if len(fields) != len(s.Partition) {
		return nil, unusable("its footer has %d partition values for %d fields", len(s.Partition), len(fields))
	}
	for i, field := range fields {
		if s.Partition[i] == nil {
			continue
		}
		value, err := partitionValue(field.Type, s.Partition[i])
		if err != nil {
			return nil, unusable("its value of the partition field %s is no %s: %v", field.Name, field.Type, err)
		}
		args.PartitionValues[field.ID] = value.Any()
	}
	return t.describe(f, footer, args)
}

// partitionValue reads one from a stamp, whose column may have been widened since.
func partitionValue(typ iceberg.Type, stored []byte) (iceberg.Literal, error) {
	const narrowSize = 4
	narrow := map[iceberg.Type]iceberg.Type{iceberg.Int64Type{}: iceberg.Int32Type{}, iceberg.Float64Type{}: iceberg.Float32Type{}}[typ]
	if narrow == nil || len(stored) != narrowSize {
		return iceberg.LiteralFromBytes(typ, stored)
	}
	value, err := iceberg.LiteralFromBytes(narrow, stored)
	if err != nil {
		return nil, err
	}
	return value.To(typ)
}

// DescribeMerged is Describe for the output of a merge, which is in the partition of its inputs.
func (t Table) DescribeMerged(ctx context.Context, f receipt.File, input iceberg.DataFile) (iceberg.DataFile, error) {
	footer, columns, err := t.readColumns(ctx, f)
	if err != nil {
		return nil, err
	}
	spec, err := t.Spec(int(input.SpecID()))
	if err != nil {
		return nil, unusable("%v", err)
	}
	return t.describe(f, footer, table.DataFileArgs{Schema: columns, Spec: spec.PartitionSpec, PartitionValues: input.Partition()})
}

// readColumns is readFooter, and also returns the file's own schema.
func (t Table) readColumns(ctx context.Context, f receipt.File) (footer *metadata.FileMetaData, columns *iceberg.Schema, err error) {
	if footer, err = readFooter(ctx, t.Root, f); err != nil {
		return nil, nil, err
	}
	inArrow, err := pqarrow.FromParquet(footer.Schema, nil, nil)
	if err == nil {
		columns, err = table.ArrowSchemaToIceberg(inArrow, false, nil)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("reading its columns: %w", err)
	}
	return footer, columns, nil
}

func (t Table) describe(f receipt.File, footer *metadata.FileMetaData, args table.DataFileArgs) (iceberg.DataFile, error) {
	args.Format, args.Metadata, args.FilePath, args.FileSize = iceberg.ParquetFile, footer, t.URL(f.Path), f.Size
	args.Properties = t.metricsModes(footer, args.Schema)
	return table.DataFileFromMetadata(args)
}

// checkRequired fails if the table has come to require a column since a file was written. Readers would fail on the whole table.
func (t Table) checkRequired(fields []iceberg.NestedField, ofFile *iceberg.Schema) error {
	for _, field := range fields {
		stored, found := ofFile.FindFieldByID(field.ID)
		if field.Required && !stored.Required {
			return &catalog.UnfitError{Table: t.Name, Reason: fmt.Sprintf("its column %s has become required, and stored rows may lack it; make it optional again", field.Name)}
		}
		if nested, ok := field.Type.(iceberg.NestedType); ok && found {
			if err := t.checkRequired(nested.Fields(), ofFile); err != nil {
				return err
			}
		}
	}
	return nil
}

// metricsModes says which statistics each of a file's columns gets in the manifest, as the table's properties do under the columns' present names.
func (t Table) metricsModes(footer *metadata.FileMetaData, ofFile *iceberg.Schema) iceberg.Properties {
	const prefix = table.MetricsModeColumnConfPrefix + "."
	properties, current, modes := t.Properties(), t.CurrentSchema(), iceberg.Properties{}
	limit := properties.GetInt(inferredColumnsKey, inferredColumns)
	ids := make([]int, footer.Schema.NumColumns())
	for i := range ids {
		ids[i] = int(footer.Schema.Column(i).SchemaNode().FieldID())
	}
	oldestFirst := slices.Sorted(slices.Values(ids))
	for i, id := range ids {
		inferred := table.DefaultWriteMetricsModeDefault
		if rank, _ := slices.BinarySearch(oldestFirst, id); rank >= limit {
			inferred = "none"
		}
		name, _ := current.FindColumnName(id)
		mode := cmp.Or(properties[prefix+name], properties[table.DefaultWriteMetricsModeKey], inferred)
		typ, _ := ofFile.FindTypeByID(id)
		if footer.Schema.Column(i).MaxRepetitionLevel() > 0 { // no filter looks into a list or a map
			mode = "none"
		} else if mode != "none" && (!hasBounds(footer, i) || typ == iceberg.UUIDType{}) { // Java orders those otherwise than Parquet
			mode = "counts"
		}
		name, _ = ofFile.FindColumnName(id)
		modes[prefix+name] = mode
	}
	return modes
}

// hasBounds reports whether every row group has bounds for a column, or only nulls in it.
// The library would take the bounds of some row groups for those of all.
func hasBounds(footer *metadata.FileMetaData, column int) bool {
	for _, group := range footer.RowGroups {
		chunk := group.Columns[column].MetaData
		if s := chunk.Statistics; s == nil || (s.MinValue == nil || s.MaxValue == nil) && s.GetNullCount() != chunk.NumValues {
			return false
		}
	}
	return true
}
