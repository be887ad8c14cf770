package maintenance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/internal/rows"
	"sluice/internal/value"
	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/rootdir"
	"sluice/sinks/scratch"
	"sluice/sinks/sinktest"
	"sluice/sinks/storage/localfs"
	"sluice/sinks/store"
)

// Rows grow to many times their size when they get the nulls of a later schema.
func TestFilesThatWouldGrowTooMuchStayApart(t *testing.T) {
	columns := `"n":1`
	for i := range 101 {
		columns += fmt.Sprintf(`,"c%d":1`, i)
	}
	t.Run("past the target", func(t *testing.T) { mergeVersions(t, 400_000, 30, 500, `{"n":1}`, "{"+columns+"}") })
	t.Run("past the nulls of one row", func(t *testing.T) {
		mergeVersions(t, 1<<27, 1, 1, `{"l":[`+strings.Repeat(`{"n":1},`, 10_000)+`{"n":1}]}`, `{"l":[{`+columns+"}]}")
	})
}

// mergeVersions stores files of a narrow body, and then one that begins with a wide body.
func mergeVersions(t *testing.T, target int64, narrowFiles, perFile int, narrow, wide string) {
	s := sinktest.Scene{T: t, FS: localfs.New(localfs.Options{}), Root: t.TempDir()}
	root := rootdir.New(s.FS, "", s.Root)
	daily, err := layout.New(layout.Options{Path: s.Root + "/%Y-%m-%d"})
	s.Must(err)
	newFormat, err := format.NewForRows(format.Options{Name: "avro"})
	s.Must(err)
	mapper, err := rows.New(rows.Config{Parse: (*value.Tree).ParseJSON, FromJSON: true, Content: rows.GrowingColumns, NewFormat: newFormat, Root: root})
	s.Must(err)
	worker := s.Store(s.FS, func(cfg *store.Config) { cfg.Layout, cfg.Format, cfg.Rows = daily, mapper.Format(), mapper })
	partition := sinktest.Partition
	partition.TopicID = sinks.NoTopicID // of the length that listings expect
	for i := range narrowFiles + 1 {
		records := sinktest.Records(int64(i*perFile), int64((i+1)*perFile))
		for _, r := range records {
			r.Value, r.Timestamp = []byte(narrow), time.Unix(0, 0)
		}
		if i == narrowFiles {
			records[0].Value = []byte(wide)
		}
		lease, err := sinktest.ClaimOf(t.Context(), worker, partition)
		s.Must(err)
		s.Must(mapper.Prepare(t.Context(), records[:1]))
		s.Must(sinktest.Deliver(t.Context(), lease, records))
	}

	m := New(Config{
		Root: root, Layout: daily, Group: sinktest.Partition.Group, TargetSize: target, Now: time.Now, Warn: func(err error) { t.Error(err) },
		Merger: format.NewMerger(nil, 1<<26), Scratch: scratch.NewSpace(t.TempDir(), 1<<30, 1<<30),
	})
	index, err := m.ReadIndex(t.Context())
	s.Must(err)
	_, err = m.Merge(t.Context(), index.Directories()[0], func() bool { return true })
	s.Must(err)
	var records int64
	for _, name := range s.Visible() {
		file, err := os.Open(filepath.Join(s.Root, name))
		s.Must(err)
		defer file.Close()
		info, err := file.Stat()
		s.Must(err)
		n, _, err := format.Count(name, info.Size(), file)
		if s.Must(err); info.Size() > target {
			t.Errorf("%s has %d bytes", name, info.Size())
		}
		records += n
	}
	if records != int64((narrowFiles+1)*perFile) || len(s.Visible()) < 2 || len(s.Visible()) > 3 {
		t.Errorf("%q hold %d records", s.Visible(), records)
	}
}
