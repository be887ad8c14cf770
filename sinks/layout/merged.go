package layout

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
)

// TopRank is the Rank of a merged file whose inputs are all workers' files.
const TopRank = 9999

// MergedStem is the part of a merged file's name that stands where its inputs had their Stem.
//
// The name sorts before those of all the inputs: a dash comes before a partition's digits, and the
// Rank falls with each further merge. HDFS lists a large directory in pages, by name, so
// a listing that has shown an input is past the place where the output appears.
type MergedStem struct {
	Lead    string // the prefix and the topic
	Rank    int
	Records int64
	ID      string // of the transaction
}

// Text returns the stem as it stands in a name.
func (s MergedStem) Text() string {
	return fmt.Sprintf("%s--merged-%04d-%d-%s", s.Lead, s.Rank, s.Records, s.ID)
}

var mergedPattern = regexp.MustCompile(`^(.*)--merged-(\d{4})-([1-9]\d{0,17})-([0-9a-f]{16})`)

// ParseMergedStem reads the name of a merged file, if it is one.
func ParseMergedStem(file string) (MergedStem, bool) {
	m := mergedPattern.FindStringSubmatch(path.Base(file))
	if m == nil {
		return MergedStem{}, false
	}
	rank, _ := strconv.Atoi(m[2])                // four digits fit
	records, _ := strconv.ParseInt(m[3], 10, 64) // and so do eighteen
	return MergedStem{m[1], rank, records, m[4]}, true
}

// SplitName returns the lead of a data file's name, merged or not, and what follows its stem: the suffix and the extension.
func SplitName(file string) (lead, tail string, ok bool) {
	name := path.Base(file)
	for _, pattern := range []*regexp.Regexp{stemPattern, mergedPattern} {
		if m := pattern.FindStringSubmatch(name); m != nil {
			return m[1], name[len(m[0]):], true
		}
	}
	return "", "", false
}
