package markers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
)

// settle makes a directory's marker count all its files. It writes a first one only where the directory is complete.
func (w *Writer) settle(ctx context.Context, d *Directory, complete bool) error {
	m, err := w.board.read(ctx, d)
	switch {
	case errors.Is(err, errGone):
		delete(w.board.open, d.Path)
	case errors.Is(err, errForeign):
		w.Metrics.Log.Warn().Str("marker", w.Store.URL(w.board.file(d))).
			Msgf("a marker is left as it is, and does not count late records: %v; if two sinks share the directory, give each its own DONE_MARKER", err)
		delete(w.board.open, d.Path)
	case errors.Is(err, errNeverMade):
		w.board.close(d, false)
	case err != nil:
		return err
	case m != nil:
		return w.markAgain(ctx, d, m)
	case !complete:
		d.unmarked = true
	case w.HeldByDead(d):
		w.hold(d)
	default:
		return w.mark(ctx, d)
	}
	return nil
}

func (w *Writer) hold(d *Directory) {
	if !d.held {
		w.Metrics.Log.Warn().Str("directory", w.Store.URL(d.Path)).Int64("records", d.Records()).Int64("dead", d.Dead()).
			Msgf("the marker waits, since DONE_MIN_STORED_PERCENT is %d; mend the cause of the dead letters and run `sluice replay`, or delete their files", w.MinStoredPercent)
	}
	d.held = true
}

func (w *Writer) mark(ctx context.Context, d *Directory) error {
	m := &marker{Version: version, Group: w.GroupID, End: d.End, Marked: time.Now().UTC(), Without: d.without}
	m.add(d.arrivals)
	if err := w.write(ctx, d, m); err != nil {
		return err
	}
	w.written.Inc()
	event := w.Metrics.Log.Info()
	if m.Dead > 0 {
		event = w.Metrics.Log.Warn().Int64("dead", m.Dead)
	}
	if len(d.without) > 0 {
		event = event.Str("without", strings.Join(d.without, ","))
	}
	event.Str("directory", w.Store.URL(d.Path)).Int64("records", m.Records).Msg("marked done")
	return nil
}

func (w *Writer) markAgain(ctx context.Context, d *Directory, m *marker) error {
	late, wereDead := m.add(d.arrivals), m.Dead
	if late == 0 && maps.Equal(m.DeadFiles, d.deadFiles) {
		w.board.close(d, true)
		return nil
	}
	m.Late += late
	if err := w.write(ctx, d, m); err != nil {
		return err
	}
	if late > 0 {
		w.late.Add(float64(late))
		w.Metrics.Log.Warn().Str("directory", w.Store.URL(d.Path)).Int64("late", late).
			Msg("late records were stored after the directory was marked done; run its jobs again, and if this is common raise DONE_LATENESS")
	}
	if m.Dead > wereDead {
		w.Metrics.Log.Warn().Str("directory", w.Store.URL(d.Path)).Int64("dead", m.Dead).
			Msg("a directory that is marked done has more dead letters than its marker said; mend their cause and run `sluice replay`")
	}
	return nil
}

// write closes the directory once its marker is written.
func (w *Writer) write(ctx context.Context, d *Directory, m *marker) error {
	m.Dead, m.DeadFiles = d.Dead(), d.deadFiles
	content, err := json.Marshal(m)
	if err == nil {
		err = w.Store.WriteMarker(ctx, w.GroupID, w.board.file(d), append(content, '\n'))
	}
	if err != nil {
		return fmt.Errorf("writing the marker of %s: %w", w.Store.URL(d.Path), err)
	}
	w.board.close(d, true)
	return nil
}
