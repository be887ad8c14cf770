package binding

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
)

const maxPartitionFields = 16

// PartitionBy is how a new table is partitioned. It is empty for one that is not.
type PartitionBy []partitionTerm

// partitionTerm is a transform of one column.
type partitionTerm struct {
	text      string
	column    []string // the names on the way to it
	transform iceberg.Transform
	suffix    string // of the partition field's name, as Iceberg's own writers choose it
}

// termPattern matches the first term: a column, or a transform, perhaps its number, and a column. A comma or the end follows.
var termPattern = regexp.MustCompile(`^\s*(([^(),]*?)|(\w+)\s*\((?:\s*([^(),]*?)\s*,)?\s*([^(),]*?)\s*\))\s*(,|$)`)

var timeTransforms = map[string]iceberg.Transform{
	"year": iceberg.YearTransform{}, "month": iceberg.MonthTransform{}, "day": iceberg.DayTransform{}, "hour": iceberg.HourTransform{},
}

// ParsePartitionBy reads a list such as hour(at),country,bucket(16,id),truncate(4,name),day(a.b).
func ParsePartitionBy(text string) (all PartitionBy, err error) {
	for more := strings.TrimSpace(text) != ""; more; {
		m := termPattern.FindStringSubmatch(text)
		if m == nil {
			return nil, fmt.Errorf("cannot be read from %.40q on; write a list such as day(at),country,bucket(16,id)", strings.TrimSpace(text))
		}
		term, err := newTerm(m[1], strings.ToLower(m[3]), m[4], m[2]+m[5])
		if err != nil {
			return nil, err
		} else if i := slices.IndexFunc(all, term.repeats); i >= 0 {
			return nil, fmt.Errorf("has both %.60q and %.60q, and Iceberg allows one of them; keep the finer", all[i].text, term.text)
		} else if len(all) == maxPartitionFields {
			return nil, fmt.Errorf("has over %d items; leave some out, since each multiplies the files", maxPartitionFields)
		}
		all, text, more = append(all, term), text[len(m[0]):], m[6] == ","
	}
	return all, nil
}

func newTerm(text, transform, number, column string) (partitionTerm, error) {
	term := partitionTerm{text: text, column: strings.Split(column, ".")}
	for i, name := range term.column {
		if term.column[i] = strings.TrimSpace(name); term.column[i] == "" {
			return term, fmt.Errorf("has the item %.60q, which lacks a column's name; write a list such as day(at),country,bucket(16,id)", text)
		}
	}
	n, err := strconv.ParseInt(number, 10, 32)
	switch unit := strings.TrimSuffix(transform, "s"); {
	case (transform == "bucket" || transform == "truncate") && (err != nil || n < 1):
		return term, fmt.Errorf("has %.60q, which needs a number from 1 to 2147483647 before its column, as in %s(16,id)", text, transform)
	case transform == "bucket":
		term.transform, term.suffix = iceberg.BucketTransform{NumBuckets: int(n)}, "_bucket"
	case transform == "truncate":
		term.transform, term.suffix = iceberg.TruncateTransform{Width: int(n)}, "_trunc"
	case number == "" && (transform == "" || transform == "identity"):
		term.transform = iceberg.IdentityTransform{}
	case number == "" && timeTransforms[unit] != nil:
		term.transform, term.suffix = timeTransforms[unit], "_"+unit
	default:
		return term, fmt.Errorf("has %.60q, which is not a column, nor one of year(c), month(c), day(c), hour(c), bucket(N,c) and truncate(N,c)", text)
	}
	return term, nil
}

func (t partitionTerm) isTime() bool {
	_, is := t.transform.(iceberg.TimeTransform)
	return is
}

func (t partitionTerm) repeats(other partitionTerm) bool {
	return slices.EqualFunc(t.column, other.column, strings.EqualFold) && (t.transform.Equals(other.transform) || t.isTime() && other.isTime())
}

// HasTime reports whether exactly one column has a year, month, day or hour transform.
func (p PartitionBy) HasTime() bool {
	first := slices.IndexFunc(p, partitionTerm.isTime)
	return first >= 0 && !slices.ContainsFunc(p[first+1:], partitionTerm.isTime)
}

// String returns the list as ParsePartitionBy reads it.
func (p PartitionBy) String() string {
	texts := make([]string, len(p))
	for i, term := range p {
		texts[i] = term.text
	}
	return strings.Join(texts, ",")
}
