package schemas

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/rows"
	"sluice/internal/schema"
	"sluice/internal/value"
)

// fit widens an inferred record until it takes the sample as SCHEMA does, which rescues nothing. It changes the record.
func (r *request) fit(ctx context.Context, inference *rows.Inference, s *sample, record *schema.Type) (schema.Schema, error) {
	// eachBody parses the sample again. All of it has been added before, so the inference stays as it is.
	eachBody := func(do func(body, *value.Tree, schema.TimeField)) error {
		for _, b := range s.bodies {
			if _, err := inference.Add(ctx, b.record()); err != nil {
				return err
			}
			tree, time := inference.Last()
			do(b, tree, time)
		}
		return ctx.Err()
	}
	w := widener{room: schema.MaxColumns - record.Columns, sources: map[*schema.Type]map[string]int{}}
	w.encoder.Mode, w.encoder.FromJSON = schema.Rescue, true
	if err := eachBody(func(_ body, tree *value.Tree, time schema.TimeField) {
		w.body, w.timeNode = tree, time.Node
		w.widenRecord(record, 0, "")
	}); err != nil {
		return schema.Schema{}, err
	}
	if len(w.widened) > 0 {
		r.Note(fmt.Sprintf("%d fields are strings, since no other column takes all their values; the first is %s", len(w.widened), w.widened[0]))
	}
	fitted, err := schema.Read(record.Text())
	if err != nil {
		return fitted, err
	}

	strict, misfits := schema.RowEncoder{Mode: schema.Strict, FromJSON: true}, tally{}
	var row []byte
	err = eachBody(func(b body, tree *value.Tree, time schema.TimeField) {
		var reason error
		strict.Time = time
		if row, reason = strict.Append(row[:0], fitted.Root, tree); reason != nil {
			misfits.add(b, reason)
		}
	})
	if misfits.count > 0 {
		r.Note(fmt.Sprintf("%d %s fit no schema within the limits, and need EVOLVE=true; the first is %s", misfits.count, s.unit, misfits.first))
	}
	return fitted, err
}

// widener changes the columns that a body's values do not fit into strings, and adds those that it lacks.
type widener struct {
	body     *value.Tree
	timeNode int

	room    int                             // for more columns
	sources map[*schema.Type]map[string]int // of each record, its fields by their names in bodies
	widened []string                        // the paths of the columns that have become strings

	encoder schema.RowEncoder // tries one value in one column
	single  value.Tree
	row     []byte
}

// widenRecord adds a field that inference has passed over: it was always null or empty, or its name differs from another only in case.
func (w *widener) widenRecord(record *schema.Type, at int, path string) {
	if w.sources[record] == nil {
		w.sources[record] = map[string]int{}
		for i, f := range record.Fields {
			w.sources[record][f.Source] = i
		}
	}
	for child := at + 1; child < w.body.Next(at); child = w.body.Next(child) {
		source := w.body.Nodes[child].Name
		i, known := w.sources[record][source]
		if !known {
			if w.room <= 0 || source == "" {
				continue
			}
			i, source = len(record.Fields), strings.Clone(source)
			text := &schema.Type{Kind: schema.Nullable, Element: &schema.Type{Kind: schema.String}}
			record.Fields = append(record.Fields, schema.Field{Name: schema.FreeName(source, record.Fields, nil), Source: source, Type: text})
			w.sources[record][source] = i
			w.room--
		}
		w.widen(record.Fields[i].Type, child, path, record.Fields[i].Name)
	}
}

// widen takes a nullable column, and the path and the name of its field.
func (w *widener) widen(column *schema.Type, at int, path, name string) {
	n, t := &w.body.Nodes[at], column.Element
	switch {
	case t.JSON, at == w.timeNode && strings.Contains(t.Logical, "timestamp"):
	case n.Kind == value.Object && t.Kind == schema.Record:
		w.widenRecord(t, at, schema.FieldPath(path, name))
	case n.Kind == value.Object && t.Kind == schema.Map, n.Kind == value.Array && t.Kind == schema.Array:
		for item := at + 1; item < w.body.Next(at); item = w.body.Next(item) {
			w.widen(t.Element, item, path, name)
		}
	case n.Kind == value.Object, n.Kind == value.Array, !w.fits(column, n):
		// The text of a log line stays as it is. Values from JSON are kept as JSON, so that 7 and "7" differ.
		column.Element = &schema.Type{Kind: schema.String, JSON: n.Kind != value.Untyped}
		if place := schema.FieldPath(path, name); !slices.Contains(w.widened, place) {
			w.widened = append(w.widened, place)
		}
	}
}

// fits reports whether EVOLVE would store a plain value in a column, and not rescue it.
func (w *widener) fits(column *schema.Type, n *value.Node) bool {
	w.single.Reset()
	array := w.single.Open("", value.Array) // since a row's top is never a plain value
	w.single.Add(*n)
	w.single.Close(array)
	var err error
	w.row, err = w.encoder.Append(w.row[:0], &schema.Type{Kind: schema.Array, Element: column}, &w.single)
	return err == nil && !w.encoder.HasRescued()
}
