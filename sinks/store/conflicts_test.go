package store_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/sinktest"
	"sluice/sinks/store"
)

func TestConflictsAreFoundInABoundedSampleOfTheStoresOwnDirectories(t *testing.T) {
	for other, want := range map[string]int{
		"000/app/2.json":            1, // the oldest
		"399/app/9.json":            1, // the newest
		"399/app/9.txt.gz":          0,
		"399/app/9.parquet":         0, // damaged
		"399/app/9.csv":             0,
		"399/app/_9.json":           0,
		"399/web/9.json":            0, // another sink's directory
		"400/app/_sluice/../9.json": 0, // another sink's root
	} {
		t.Run(other, func(t *testing.T) {
			s := newScene(t)
			put := func(file string) {
				s.Must(os.MkdirAll(s.Root+"/"+file[:strings.LastIndexByte(file, '/')], 0o755))
				s.Must(os.WriteFile(filepath.Join(s.Root, file), []byte("x\n"), 0o644))
			}
			for i := range 400 {
				put(fmt.Sprintf("%03d/app/1.txt", i))
			}
			put("000/web/1.txt")
			put(other)
			calls := 0
			counted := sinktest.Faulty{FS: s.FS, Around: func(c sinktest.Call) error {
				calls++
				return c.Do()
			}}
			conflicts, err := s.Store(counted, func(c *store.Config) {
				var err error
				c.Layout, err = layout.New(layout.Options{Path: s.Root + "/%{day}/app"})
				s.Must(err)
			}).Conflicts(t.Context())
			s.Must(err)
			if len(conflicts) != want || calls > 100 || want > 0 && (conflicts[0].Cause != format.OtherFormat || !strings.HasSuffix(conflicts[0].URL, other)) {
				t.Errorf("got %v in %d calls", conflicts, calls)
			}
		})
	}
}

func TestAWorkerFindsConflictsWithoutListingWhatItHasPublished(t *testing.T) {
	s := newScene(t)
	s.Must(s.WorkOn(s.FS, sinktest.TopicID, 40))
	asJSON := func(c *store.Config) {
		var err error
		c.Format, err = format.New(format.Options{Name: "json"})
		s.Must(err)
	}
	for group, mayList := range map[string]bool{sinktest.Partition.Group: false, "new": true} {
		listed := false
		watched := sinktest.Faulty{FS: s.FS, Around: func(c sinktest.Call) error {
			listed = listed || c.Method == "List" && !strings.Contains(c.Path, "/_sluice")
			return c.Do()
		}}
		conflicts, err := s.Store(watched, asJSON).RecentConflicts(t.Context(), group)
		if s.Must(err); len(conflicts) != 1 || conflicts[0].Cause != format.OtherFormat || listed != mayList {
			t.Errorf("group %s: got %v, and published files were listed: %v", group, conflicts, listed)
		}
	}
}
