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

// updateMarker makes a directory's marker count all its files. It writes a first one only where the directory is complete.
func (s *Step) updateMarker(ctx context.Context, d *Directory, complete bool) error {
	m, err := s.tracker.read(ctx, d)
	switch {
	case errors.Is(err, errGone), errors.Is(err, errExempt):
		delete(s.tracker.open, d.Path)
	case errors.Is(err, errForeign):
		s.metrics.Log.Warn().Str("marker", s.sink.Root.URL(s.tracker.file(d))).
			Msgf("a marker is left as it is, and does not count late records: %v; if two sinks share the directory, give each its own DONE_MARKER", err)
		delete(s.tracker.open, d.Path)
	case errors.Is(err, errNeverMade):
		s.tracker.close(d, false)
	case err != nil:
		return err
	case m != nil:
		return s.markAgain(ctx, d, m)
	case !complete:
		d.unmarked = true
	case s.sink.HeldByDead(d):
		s.hold(d)
	case !s.finish(ctx, d):
	case s.sink.Marker == "":
		delete(s.tracker.open, d.Path)
	default:
		return s.mark(ctx, d)
	}
	return nil
}

// finish reports whether all that comes before a complete directory's marker is done.
func (s *Step) finish(ctx context.Context, d *Directory) bool {
	if s.sink.Finish == nil {
		return true
	}
	done, wait := s.sink.Finish(ctx, d.Path)
	d.held, d.finishAt = false, time.Now().Add(wait)
	return done
}

func (s *Step) hold(d *Directory) {
	if !d.held {
		s.metrics.Log.Warn().Str("directory", s.sink.Root.URL(d.Path)).Int64("records", d.Records()).Int64("dead", d.Dead()).
			Msgf("the marker waits, since DONE_MIN_STORED_PERCENT is %d; mend the cause of the dead letters and run `sluice replay`, or delete their files", s.sink.MinStoredPercent)
	}
	d.held = true
}

func (s *Step) mark(ctx context.Context, d *Directory) error {
	m := &marker{Version: version, Group: s.sink.GroupID, End: d.End, Marked: time.Now().UTC(), Without: d.notWaitedFor}
	m.add(d.files)
	if err := s.write(ctx, d, m); err != nil {
		return err
	}
	s.written.Inc()
	event := s.metrics.Log.Info()
	if m.Dead > 0 {
		event = s.metrics.Log.Warn().Int64("dead", m.Dead)
	}
	if len(d.notWaitedFor) > 0 {
		event = event.Str("without", strings.Join(d.notWaitedFor, ","))
	}
	event.Str("directory", s.sink.Root.URL(d.Path)).Int64("records", m.Records).Msg("marked done")
	return nil
}

func (s *Step) markAgain(ctx context.Context, d *Directory, m *marker) error {
	late, wereDead := m.add(d.files), m.Dead
	if late == 0 && maps.Equal(m.DeadFiles, d.deadFiles) {
		s.tracker.close(d, true)
		return nil
	}
	m.Late += late
	if err := s.write(ctx, d, m); err != nil {
		return err
	}
	if late > 0 {
		s.late.Add(float64(late))
		s.metrics.Log.Warn().Str("directory", s.sink.Root.URL(d.Path)).Int64("late", late).
			Msg("late records were stored after the directory was marked done; run its jobs again, and if this is common raise DONE_LATENESS")
	}
	if m.Dead > wereDead {
		s.metrics.Log.Warn().Str("directory", s.sink.Root.URL(d.Path)).Int64("dead", m.Dead).
			Msg("a directory that is marked done has more dead letters than its marker said; mend their cause and run `sluice replay`")
	}
	return nil
}

// write closes the directory once its marker is written.
func (s *Step) write(ctx context.Context, d *Directory, m *marker) error {
	m.Dead, m.DeadFiles = d.Dead(), d.deadFiles
	content, err := json.Marshal(m)
	if err == nil {
		err = s.sink.Root.WriteSmall(ctx, s.sink.GroupID, s.tracker.file(d), append(content, '\n'))
	}
	if err != nil {
		return fmt.Errorf("writing the marker of %s: %w", s.sink.Root.URL(d.Path), err)
	}
	s.tracker.close(d, true)
	return nil
}
