package chaos

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"time"

	"sluice/e2e/harness"
)

// textFiles is the store of a sink, or a group, that keeps the lines as they are.
type textFiles struct{ directories }

func (s *textFiles) hasLinesSince(since time.Time) func() error {
	return s.lake.storesLinesSince(since, s.streams)
}

func (s *textFiles) awaitEnd(since time.Time) {
	s.awaitDelivery(since)
	harness.Eventually(s.t, s.lake.allMarked)
}

var pathPattern = regexp.MustCompile(`^(.*)/(\d+)/[^/]+-(\d+)-(\d{19})-\d{19}-([0-9a-f]+)\.txt$`)

// read uses Hadoop's client, and sorts by the order in which each partition's transactions were taken.
func (s *textFiles) read() []dataFile {
	var files []dataFile
	transactions, begins := map[string]string{}, map[string]int64{}
	for _, file := range s.hdfs.ReadTree(s.t, "/"+s.name) {
		parts := pathPattern.FindStringSubmatch(file.Path)
		if parts == nil {
			s.t.Fatalf("%s is visible, and is not named topic-partition-first-last-id", file.Path)
		}
		f, id := dataFile{File: file, dir: directory{root: parts[1]}, sequence: "partition " + parts[3]}, parts[5]
		f.dir.start, _ = strconv.ParseInt(parts[2], 10, 64)
		first, _ := strconv.ParseInt(parts[4], 10, 64)
		if at, ok := begins[id]; !ok || first < at {
			begins[id] = first
		}
		files, transactions[f.Path] = append(files, f), id
	}
	slices.SortFunc(files, func(f, g dataFile) int {
		a, b := transactions[f.Path], transactions[g.Path]
		return cmp.Or(cmp.Compare(begins[a], begins[b]), cmp.Compare(a, b), cmp.Compare(f.dir.start, g.dir.start))
	})
	return files
}
