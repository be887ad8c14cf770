package tablestest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"sluice/sinks/sinktest"
	"sluice/sinks/storage"
)

// scene is a lake with one directory, and its reader.
type scene struct {
	*Lake
	dir string

	mu       sync.Mutex        // one call, or one look, at a time
	contents map[string]string // of the files that the reader has seen, which never change
}

func (s *scene) deliver() {
	s.Deliver(0, OldHour, 2)
	s.Deliver(1, OldHour, 1)
	s.Put(s.dir+"/"+foreignName, foreignContent)
}

// ageOut leaves a merged and marked directory with a late file, which is past KEEP.
func (s *scene) ageOut() {
	s.deliver()
	s.Keep()
	s.Deliver(1, OldHour, 1)
	s.Keep()
	s.Settings.Keep = aDay
}

// watched makes one call at a time, and has the reader look after each change.
func (s *scene) watched(around func(sinktest.Call) error) func(sinktest.Call) error {
	return func(c sinktest.Call) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		err := around(c)
		if sinktest.ChangingCalls.Counts(c) {
			s.look()
		}
		return err
	}
}

// look requires that no record is there twice, and that a marker stands only over a directory that is whole and merged.
func (s *scene) look() {
	ctx := context.WithoutCancel(s.T.Context())
	entries, err := s.FS.List(ctx, path.Join(s.Root, s.dir))
	seen, merged, marked := map[string]bool{}, 0, false
	for _, e := range entries {
		if marked = marked || e.Name == Marker; !strings.HasPrefix(e.Name, Topic) {
			continue
		}
		if s.contents[e.Name] == "" {
			s.contents[e.Name], err = readFile(ctx, s.FS, path.Join(s.Root, s.dir, e.Name))
		}
		for line := range strings.Lines(s.contents[e.Name]) {
			if seen[line] {
				s.T.Errorf("a reader sees record %q twice in %v", line, entries)
			}
			if seen[line] = true; strings.Contains(e.Name, "--merged-") {
				merged++
			}
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.T.Error(err)
	}
	if marked && (merged != mergedRecords || len(seen) != int(s.Stored)) {
		s.T.Errorf("a reader sees the marker with %d of %d records, %d of them merged, in %v", len(seen), s.Stored, merged, entries)
	}
}

func readFile(ctx context.Context, on storage.FS, file string) (string, error) {
	r, err := on.Open(ctx, file)
	if err != nil {
		return "", err
	}
	defer r.Close()
	content, err := io.ReadAll(r)
	return string(content), err
}

// wantNoFalseAlarm allows only a warning of the fault that the test has injected.
func (s *scene) wantNoFalseAlarm(warning string) {
	if warning != "" && !strings.Contains(warning, sinktest.ErrInjected.Error()) {
		s.T.Errorf("a false alarm: %s", warning)
	}
}

func (s *scene) wantMerged() { s.wantFiles(1) }
func (s *scene) wantBack()   { s.wantFiles(2) }

// wantFiles requires a registered and marked directory that has every record once, in so many files.
func (s *scene) wantFiles(n int) {
	s.T.Helper()
	files := s.DataFiles(s.dir)
	var lines []string
	for _, file := range files {
		lines = append(lines, strings.Fields(s.Read(file))...)
	}
	if want := strings.Fields("0 1 2 3 4 5 6 7")[:s.Stored]; len(files) != n || !slices.Equal(lines, want) {
		s.T.Fatalf("%q hold %q, want %q in %d files", files, lines, want, n)
	}
	var marker struct{ Records int64 }
	s.Must(json.Unmarshal([]byte(s.Read(s.dir+"/"+Marker)), &marker))
	if marker.Records != s.Stored || !s.Registered(s.dir) {
		s.T.Fatalf("the marker counts %d of %d records; registered: %t", marker.Records, s.Stored, s.Registered(s.dir))
	}
}

func (s *scene) wantGone() {
	s.T.Helper()
	if names := s.Names(s.dir); !slices.Equal(names, []string{foreignName}) || s.Registered(s.dir) {
		s.T.Fatalf("the directory holds %q; registered: %t", names, s.Registered(s.dir))
	}
}

func (s *scene) wantExpired(records int64) {
	s.T.Helper()
	if c := s.Changes(); c.ExpiredRecords != records || c.UncountedFiles != 0 {
		s.T.Fatalf("%d records and %d uncounted files have expired, want %d records", c.ExpiredRecords, c.UncountedFiles, records)
	}
}
