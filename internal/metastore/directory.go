package metastore

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
)

// The lengths of the metastore's columns, in UTF-16 units.
const (
	maxValue    = 255
	maxName     = 767
	maxLocation = 4000
)

// nullValue is the partition value that Hive and Spark read as null.
const nullValue = "__HIVE_DEFAULT_PARTITION__"

// directory is one below the table's location, as a partition.
type directory struct {
	path   string
	values []string
	name   string // the metastore's for those values
	flaw   string // why it cannot be a partition, if so
}

func (t *target) directory(path string) directory {
	d := directory{path: path}
	levels := strings.Split(strings.Trim(path, "/"), "/")
	if len(levels) != len(t.PartitionKeys) {
		d.flaw = fmt.Sprintf("it has %d levels, and the table has %d partition keys", len(levels), len(t.PartitionKeys))
		return d
	}
	for i, level := range levels {
		value, hasKey := level, true
		if i < len(t.Levels) && t.Levels[i] != "" {
			value, hasKey = strings.CutPrefix(level, t.Levels[i]+"=")
		}
		if value = unescape(value); value == "" {
			value = nullValue
		}
		switch {
		case level == "", level == ".", level == "..":
			d.flaw = "it is not a path below the table's location"
		case !hasKey:
			d.flaw = fmt.Sprintf("its level %d does not begin with %s=", i+1, t.Levels[i])
		case length(value) > maxValue:
			d.flaw = fmt.Sprintf("the metastore takes no value of over %d characters", maxValue)
		}
		d.values = append(d.values, value)
	}
	d.name = partitionName(t.PartitionKeys, d.values)
	if d.flaw == "" && length(d.name) > maxName {
		d.flaw = fmt.Sprintf("the metastore takes no keys and values of over %d characters together", maxName)
	} else if d.flaw == "" && length(t.Location)+1+length(path) > maxLocation {
		d.flaw = fmt.Sprintf("the metastore takes no location of over %d characters", maxLocation)
	}
	return d
}

func length(text string) int { return len(utf16.Encode([]rune(text))) }

// unescape is Hive's unescapePathName: each %XX is one character, and not a byte of one.
func unescape(level string) string {
	var value strings.Builder
	for i := 0; i < len(level); i++ {
		if level[i] == '%' && i+2 < len(level) {
			if code, err := strconv.ParseUint(level[i+1:i+3], 16, 8); err == nil {
				value.WriteRune(rune(code))
				i += 2
				continue
			}
		}
		value.WriteByte(level[i])
	}
	return value.String()
}

// partitionName is Hive's makePartName. Keys are plain names.
func partitionName(keys, values []string) string {
	var name []byte
	for i, value := range values[:min(len(values), len(keys))] {
		if i > 0 {
			name = append(name, '/')
		}
		name = append(name, strings.ToLower(keys[i])+"="...)
		for _, c := range []byte(value) {
			if c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7f{[]^", c) >= 0 {
				name = fmt.Appendf(name, "%%%02X", c)
			} else {
				name = append(name, c)
			}
		}
	}
	return string(name)
}
