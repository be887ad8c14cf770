package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/sinks"
	"sluice/sinks/deadletter"
)

// Replayed is what became, or would become, of the letters of one file.
type Replayed struct {
	File   string `json:"file"`
	Stored int64  `json:"stored"`
	Dead   int64  `json:"dead"`             // they still do not fit
	Reason string `json:"reason,omitempty"` // of the first that does not
}

// errOtherGroup marks a file of another sink with the same root.
var errOtherGroup = errors.New("another consumer group's file")

// Replay sends a consumer group's dead letters through the store again, and
// calls done after each file. Each file has its own head, which counts lines,
// so a replay that is repeated, killed or raced stores nothing twice. A file
// that fails does not stop the others. The state of old replays is retired.
func (s *Store) Replay(ctx context.Context, group string, dryRun bool, done func(Replayed)) error {
	files, err := s.deadFiles(ctx)
	failures := []error{err}
	retire := func() {
		if dryRun || ctx.Err() != nil {
			return
		}
		// Being fenced means that another replay is retiring them.
		if err := s.retireReplays(ctx, group, keptReplays); err != nil && !errors.Is(fencedIfMissing(err), sinks.ErrFenced) {
			failures = append(failures, fmt.Errorf("deleting the state of old replays in %s, which the next replay tries again: %w", s.Destination(), err))
		}
	}
	for i, f := range files {
		if ctx.Err() != nil {
			break
		}
		if i > 0 && i%keptReplays == 0 {
			retire()
		}
		r := replay{Store: s, group: group, file: f, state: s.stateOfTrail(Trail{sinks.Partition{Group: group}, f.id()})}
		result, err := r.run(ctx, dryRun)
		result.File = s.URL(string(f))
		switch {
		case err == nil:
			done(result)
		case errors.Is(err, sinks.ErrFenced), errors.Is(err, fs.ErrNotExist):
			failures = append(failures, fmt.Errorf("another replay is working on %s; run this one again when it has ended", result.File))
		case !errors.Is(err, errOtherGroup):
			failures = append(failures, fmt.Errorf("replaying %s: %w", result.File, err))
		}
	}
	retire()
	return errors.Join(append(failures, ctx.Err())...)
}

// replay is the work on one dead-letter file.
type replay struct {
	*Store
	group string
	file  deadFile
	state state
}

func (r replay) run(ctx context.Context, dryRun bool) (Replayed, error) {
	h, err := r.readHead(ctx, r.state)
	if err != nil {
		return Replayed{}, err
	}
	var from int64
	if h != nil {
		from = h.Offset
	}
	result, err := r.try(ctx, from)
	// A file in which nothing fits yet stays as it is, instead of being copied at every replay.
	if err != nil || dryRun || h == nil && result.Stored == 0 {
		return result, err
	}
	c, err := r.claim(ctx, r.group, r.state)
	if err == nil && c.head == nil {
		err = c.Open(ctx, sinks.Position{})
	}
	if err == nil {
		result.Stored, result.Dead, err = r.send(ctx, c)
	}
	if err == nil {
		_, err = r.move(ctx, path.Join(r.root, string(r.file)), path.Join(r.root, r.file.replayed()))
	}
	if err == nil {
		r.removeEmptyFolders(ctx, r.file)
	}
	return result, err
}

// letters calls each for the file's letters after the first so many.
func (r replay) letters(ctx context.Context, skip int64, each func(*kgo.Record) error) error {
	f, err := r.fs.Open(ctx, path.Join(r.root, string(r.file)))
	if err != nil {
		return err
	}
	defer f.Close()
	for reader, line := deadletter.NewReader(f), int64(0); ; line++ {
		record, group, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err == nil && group != r.group:
			err = errOtherGroup
		case err == nil && line >= skip:
			err = each(record)
		}
		if err != nil {
			return err
		}
	}
}

// try counts the letters that would fit now.
func (r replay) try(ctx context.Context, skip int64) (result Replayed, err error) {
	decoder, placer := sinks.NewDecoder(r.cfg.Decode), r.cfg.Layout.NewPlacer()
	var row []byte
	err = r.letters(ctx, skip, func(record *kgo.Record) error {
		record, unfit := decoder.Decode(record)
		if unfit == nil {
			_, unfit = placer.Place(record)
		}
		if unfit == nil {
			row, unfit = r.cfg.Format.Append(row[:0], record)
		}
		if unfit == nil {
			result.Stored++
		} else if result.Dead++; result.Dead == 1 {
			result.Reason = unfit.Error()
		}
		return nil
	})
	return result, err
}

func (r replay) send(ctx context.Context, c *claim) (stored, dead int64, err error) {
	t, line := c.begin(), c.head.Offset
	defer func() { t.Close() }()
	commit := func() error {
		if line == c.head.Offset {
			return nil
		}
		result, err := t.Commit(ctx, sinks.Span{From: c.head.Offset, To: line}, func(context.Context) error { return nil })
		stored, dead = stored+result.Records, dead+result.Dead
		t.Close()
		t = c.begin()
		return err
	}
	err = r.letters(ctx, line, func(record *kgo.Record) error {
		for {
			n, err := t.Take([]*kgo.Record{record})
			if line += int64(n); n > 0 || err != nil {
				return err
			}
			if err := commit(); err != nil {
				return err
			}
		}
	})
	if err == nil {
		err = commit()
	}
	return stored, dead, err
}
