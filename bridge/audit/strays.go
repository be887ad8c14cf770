package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"sluice/sinks"
	"sluice/sinks/receipt"
	"sluice/sinks/store"
)

// catalog is what the receipts of every consumer group below a root know of files.
type catalog struct {
	paths  map[string]bool
	byName map[identity]listed
	bySize map[int64][]listed

	// unnamed are offsets whose files no receipt names: those of aged receipts and of retired replays, and those before a first head.
	unnamed []Range
}

// identity is the part of a data file's name that no other file has.
type identity struct {
	id    string
	first int64
}

func (v *verification) readCatalog(ctx context.Context, st *store.Store) (*catalog, error) {
	c := &catalog{paths: map[string]bool{}, byName: map[identity]listed{}, bySize: map[int64][]listed{}}
	groups, err := st.Groups(ctx)
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		trails, err := st.Trails(ctx, group)
		if err != nil {
			return nil, err
		}
		retired, err := st.Retired(ctx, trails)
		if err != nil {
			return nil, err
		}
		for _, t := range trails {
			l, err := st.Ledger(ctx, t)
			if err != nil {
				return nil, err
			}
			c.add(st, l, retired)
		}
	}
	return c, nil
}

func (c *catalog) add(st *store.Store, l store.Ledger, retired func(receipt.File) bool) {
	for _, e := range entries(l.Receipts, "", "") {
		if e.ID == "" {
			from, to := e.Extent()
			c.unnamed = append(c.unnamed, Range{l.Topic, l.Number, from, to - 1})
		} else if n, ok := e.note(sinks.Earlier); ok {
			c.unnamed = append(c.unnamed, Range{l.Topic, l.Number, n.From, n.To - 1})
		}
		for _, f := range st.Files(l, e.Receipt) {
			c.paths[f.Path] = true
			switch stem, ok := store.ParseStem(f.Path); {
			case ok && retired(f.File):
				c.unnamed = append(c.unnamed, Range{l.Topic, l.Number, stem.First, stem.Last})
			case ok && !f.Dead:
				c.byName[identity{stem.ID, stem.First}] = listed{f, l.Trail}
				c.bySize[f.Size] = append(c.bySize[f.Size], listed{f, l.Trail})
			}
		}
	}
}

// checkStrays judges the files that jobs would read and that our receipts did not
// name. The receipts are read again, since a worker may have published them meanwhile.
func (v *verification) checkStrays(ctx context.Context, st *store.Store, found map[string]int64) error {
	if len(found) == 0 {
		return nil
	}
	c, err := v.readCatalog(ctx, st)
	if err != nil {
		v.fault(Fault{Kind: Unreadable, File: st.Destination(), Message: "looking for duplicates: " + err.Error()})
		return ctx.Err()
	}
	for _, file := range slices.Sorted(maps.Keys(found)) {
		if c.paths[file] {
			continue
		}
		original, isCopy, err := v.originalOf(ctx, st, c, file, found[file])
		switch {
		case err != nil:
			v.fault(Fault{Kind: Unreadable, File: st.URL(file), Message: err.Error()})
		case isCopy && original.trail.Group == v.output.GroupID:
			v.fault(Fault{Kind: Duplicate, Range: original.span(), File: st.URL(file),
				Message: fmt.Sprintf("the file is a copy of %s, or that file moved; jobs that read both count its records twice", st.URL(original.Path))})
		case !isCopy:
			v.judgeUnlisted(st, c, file)
		}
	}
	return ctx.Err()
}

// originalOf finds the listed file that has a stray's name, or else its length and checksum.
func (v *verification) originalOf(ctx context.Context, st *store.Store, c *catalog, file string, size int64) (listed, bool, error) {
	if stem, ok := store.ParseStem(file); ok {
		original, ok := c.byName[identity{stem.ID, stem.First}]
		return original, ok, nil
	}
	if len(c.bySize[size]) == 0 {
		return listed{}, false, nil
	}
	content, err := st.Read(ctx, st.FileAt(file))
	if errors.Is(err, fs.ErrNotExist) {
		return listed{}, false, nil
	} else if err != nil {
		return listed{}, false, err
	}
	defer content.Close()
	r := &checked{file: content, progress: v.Progress}
	if _, err := io.Copy(io.Discard, r); err != nil && !errors.Is(err, errChanged) {
		return listed{}, false, err
	}
	for _, original := range c.bySize[size] {
		if original.CRC32C == r.sum {
			return original, true, nil
		}
	}
	return listed{}, false, nil
}

// judgeUnlisted passes a file that is another program's, or older than the receipts.
func (v *verification) judgeUnlisted(st *store.Store, c *catalog, file string) {
	stem, named := store.ParseStem(file)
	topic := slices.IndexFunc(v.output.Topics, func(topic string) bool { return named && stem.OfTopic(topic) })
	if topic < 0 {
		v.report.Unchecked++
		return
	}
	stray := listed{st.FileAt(file), store.Trail{Partition: sinks.Partition{Group: v.output.GroupID, Topic: v.output.Topics[topic]}}}
	c.byName[identity{stem.ID, stem.First}] = stray // so that a second file of this name is a copy
	if slices.ContainsFunc(c.unnamed, func(r Range) bool {
		return r.Topic != "" && stem.OfTopic(r.Topic) && r.Partition == stem.Partition && r.First <= stem.First && stem.Last <= r.Last
	}) {
		v.report.Unchecked++
		return
	}
	v.fault(Fault{Kind: Unlisted, Range: stray.span(), File: st.URL(file),
		Message: "no receipt names the file: its receipt is missing, or it was copied in from elsewhere"})
}
