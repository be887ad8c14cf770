package metastore_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/e2e/harness"
	"sluice/internal/metastore"
)

func (s *scene) unregistered(dirs ...string) []string {
	s.Helper()
	missing, err := s.catalog.Unregistered(s.Context(), s.want(first), dirs)
	harness.Must(s, err)
	return missing
}

func (s *scene) drop(dirs ...string) int {
	s.Helper()
	dropped, err := s.catalog.DropPartitions(s.Context(), s.want(first), dirs)
	harness.Must(s, err)
	return dropped
}

// addElsewhere adds a partition at a location of its own, as a user would.
func (s *scene) addElsewhere(values ...string) {
	table, partition := s.Table(s, s.name), hms.NewPartition()
	partition.DbName, partition.TableName, partition.Values, partition.Sd = table.DbName, table.TableName, values, table.Sd
	partition.Sd.Location = "file://" + s.TempDir()
	s.Do(s, func(c *hms.ThriftHiveMetastoreClient) error {
		_, err := c.AddPartition(s.Context(), partition)
		return err
	})
}

func partitionsComeAndGo(s *scene) {
	const a, b, elsewhere = "dt=2024-03-05/hour=07", "dt=2024-03-05/hour=08", "dt=2024-03-05/hour=09"
	requireEqual(s, "the directories of a missing table", s.unregistered(a, b), []string{a, b})
	if dropped := s.drop(a); dropped != 0 {
		s.Errorf("%d dropped from a missing table", dropped)
	}
	s.ensure(first)
	if once, twice := s.add(a, a), s.add(a, b); once != 1 || twice != 1 {
		s.Errorf("added %d and %d", once, twice)
	}
	partition := s.PartitionDefinitions(s, s.name)[a]
	if partition.Sd.Location != "file:"+s.path(a) || partition.Parameters["totalSize"] != "-1" || partition.Parameters["numRows"] != "" {
		s.Errorf("it is at %s, with %v", partition.Sd.Location, partition.Parameters)
	}
	s.addElsewhere("2024-03-05", "09")
	requireEqual(s, "the unregistered directories", s.unregistered(a, elsewhere, "dt=1/hour=1"), []string{elsewhere, "dt=1/hour=1"})

	s.alter(func(t *hms.Table) { t.Parameters["external.table.purge"], t.Parameters["auto.purge"] = "true", "true" })
	if once, twice := s.drop(a, elsewhere, "dt=1/hour=1", "odd"), s.drop(a); once != 1 || twice != 0 {
		s.Errorf("dropped %d and %d", once, twice)
	}
	requireEqual(s, "the partitions", s.partitionNames(), []string{b, elsewhere})
	if _, err := os.Stat(s.path(a) + "/file"); err != nil {
		s.Error(err)
	}
}

func oddValuesAreKept(s *scene) {
	s.levels = []string{"App", ""}
	s.ensure(first)
	var dirs, want []string
	for level, value := range map[string]string{
		"100%25": "100%", "a b": "a b", "a%2Fb": "a/b", "é日本😀": "é日本😀", "%252F": "%2F", "a%3Db%3A%27%22%5C": `a=b:'"\`, "%5Fa": "_a", "%FF": "ÿ",
		"a%0Ab": "a\nb", "+&;$,}": "+&;$,}", "__HIVE_DEFAULT_PARTITION__": "__HIVE_DEFAULT_PARTITION__", strings.Repeat("x", 250): strings.Repeat("x", 250),
	} {
		dirs, want = append(dirs, "App="+level+"/"+level), append(want, "app="+value+"/dir1="+value)
	}
	if added := s.add(dirs...); added != len(dirs) || s.add(dirs...) != 0 {
		s.Errorf("added %d of %d", added, len(dirs))
	}
	for i, name := range want {
		if at := s.Partitions(s, s.name)[name]; at != "file:"+s.path(dirs[i]) {
			s.Errorf("%q is at %q, want %s", name, at, dirs[i])
		}
	}
	requireEqual(s, "the unregistered directories", s.unregistered(dirs...), nil)
	s.ensure(second)
	s.requireColumns("id bigint", "user struct<name:string>", "tags array<string>")
	if dropped := s.drop(dirs...); dropped != len(dirs) || len(s.partitionNames()) > 0 {
		s.Errorf("dropped %d of %d", dropped, len(dirs))
	}
}

func refusedDirectoriesStopNoOthers(s *scene) {
	s.ensure(first)
	s.addElsewhere("1", "elsewhere")
	s.add("dt=1/hour=x")
	reasons := map[string]string{
		"dt=1/hour=elsewhere": "the partition of its values is at file:",
		"dt=1/hour=%61":       "the partition of its values is at file:",
		"dt=1/hour=x ":        "takes its values for those of another",
		"dt=1/hour=no!":       "whitelist pattern",
		"dt=1":                "it has 1 levels",
		"dt=1/minute=1":       "does not begin with hour=",
	}
	dirs := s.mkdirs("dt=1/hour=a")
	for dir := range reasons {
		dirs = append(dirs, s.mkdirs(dir)...)
	}
	long := "dt=1/hour=" + strings.Repeat("x", 256)
	reasons[long] = "over 255 characters"
	dirs = append(append(dirs, long), s.mkdirs("dt=1/hour=z")...)

	for _, want := range []int{2, 0} {
		added, err := s.catalog.AddPartitions(s.Context(), s.want(first), dirs)
		refused := requireType[*metastore.PartitionError](s, err)
		if added != want || len(refused.Dirs) != len(reasons) {
			s.Fatalf("added %d, want %d; refused %q", added, want, refused.Dirs)
		}
		for i, dir := range refused.Dirs {
			if reasons[dir] == "" || !strings.Contains(refused.Reasons[i], reasons[dir]) {
				s.Errorf("%q: got %q, want %q", dir, refused.Reasons[i], reasons[dir])
			}
		}
		requireEqual(s, "the unregistered directories", slices.Sorted(slices.Values(s.unregistered(dirs...))), refused.Dirs)
	}
	requireEqual(s, "the partitions", s.partitionNames(), []string{"dt=1/hour=a", "dt=1/hour=elsewhere", "dt=1/hour=x", "dt=1/hour=z"})
}

func hours(count int) (dirs []string) {
	for i := range count {
		dirs = append(dirs, fmt.Sprintf("dt=%03d/hour=%02d", i/24, i%24))
	}
	return dirs
}

// manyPartitions has more than one batch of them, or as many as PARTITIONS says.
func manyPartitions(s *scene) {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("PARTITIONS"), "240"))
	harness.Must(s, err)
	dirs, start := hours(count), time.Now()
	took := func(what string) {
		s.Logf("%s: %s", what, time.Since(start).Round(time.Millisecond))
		start = time.Now()
	}
	s.ensure(first)
	if added := s.add(dirs...); added != len(dirs) {
		s.Errorf("added %d of %d", added, len(dirs))
	}
	took("adding them")
	s.ensure(second)
	took("a new column")
	s.ensure(second)
	took("reading them all")
	s.ensure(second)
	took("nothing to do")
	requireEqual(s, "the partitions", s.partitionNames(), dirs)
	s.requireColumns("id bigint", "user struct<name:string>", "tags array<string>")
}
