package tablestest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/bridge/config"
	"sluice/bridge/tables"
	"sluice/sinks/sinktest"
)

// OldHour is long past.
var OldHour = time.Date(2024, 3, 5, 10, 30, 0, 0, time.UTC)

const (
	foreignName    = "part-00000.txt"
	foreignContent = "another program's\n"
	mergedRecords  = 6
	aDay           = config.Age(24 * time.Hour)
)

// job is one piece of the keeper's work.
type job struct {
	name    string
	prepare func(*scene)
	work    func(*scene, func(sinktest.Call) error) error

	checkVisible func(*scene) // what readers see when the work is done
	checkState   func(*scene)

	// meanwhile, if set, happens before a frozen process is woken. Such a job has no crashes.
	meanwhile func(*scene)
}

func jobs() []job {
	keep := func(s *scene, around func(sinktest.Call) error) error {
		k := s.Keeper(around)
		err := k.Round()
		s.wantNoFalseAlarm(k.Metrics.Components()[0].Status().LastError)
		return err
	}
	undo := func(s *scene, around func(sinktest.Call) error) error {
		err := s.Sink(around).UndoExpiry(s.T.Context(), false, func(err error) { s.wantNoFalseAlarm(err.Error()) }, func(tables.Expired) {})
		if err == nil { // as the manual says to, after an undoing that was cut short
			err = s.Sink(around).Sync(s.T.Context(), false, func(tables.Synced) {})
		}
		return err
	}
	bringBack := func(s *scene) {
		s.wantExpired(s.Stored)
		s.Settings.Keep = 0
		s.Must(undo(s, nil))
		s.wantBack()
		s.Settings.Keep = aDay
	}
	return []job{
		{"merge", (*scene).deliver, keep, (*scene).wantMerged, func(s *scene) { s.wantExpired(0) }, nil},
		{"expiry", (*scene).ageOut, keep, (*scene).wantGone, bringBack, nil},
		{"expiry that is undone meanwhile", (*scene).ageOut, keep, (*scene).wantGone, bringBack, bringBack},
		{"undoing", func(s *scene) {
			s.ageOut()
			s.Keep()
			s.Settings.Keep = 0
		}, undo, (*scene).wantBack, func(s *scene) { s.wantExpired(0) }, nil},
		{"emptying the trash", func(s *scene) {
			s.ageOut()
			s.Keep()
			s.Later(26 * time.Hour)
		}, keep, (*scene).wantGone, func(s *scene) {
			s.wantExpired(s.Stored)
			if left := s.Names("_sluice/_" + Group + "/_keeper/_expired"); len(left) > 0 {
				s.T.Fatalf("the trash still holds %q", left)
			}
		}, nil},
	}
}

func (j job) newScene(t *testing.T, servers *Servers) *scene {
	s := &scene{Lake: servers.NewLake(t), dir: DirOf(OldHour), contents: map[string]string{}}
	j.prepare(s)
	return s
}

func (j job) check(s *scene) {
	s.T.Helper()
	j.checkVisible(s)
	if i := slices.IndexFunc(s.Names(s.dir), func(name string) bool { return strings.HasPrefix(name, "_sluice") }); i >= 0 {
		s.T.Fatalf("a hidden folder is left among %q", s.Names(s.dir))
	}
	if s.Changes().Unpublished != nil {
		s.T.Fatal("a transaction is left unpublished")
	}
	if got := s.Read(s.dir + "/" + foreignName); got != foreignContent {
		s.T.Fatalf("another program's file holds %q", got)
	}
	j.checkState(s)
}
