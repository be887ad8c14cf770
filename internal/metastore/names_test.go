package metastore

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"sluice/internal/hivetable"
)

func TestParseAddress(t *testing.T) {
	for address, want := range map[string]string{
		"thrift://Meta_1.example:9084/": "Meta_1.example:9084",
		"THRIFT://host":                 "host:9083",
		"host":                          "host:9083",
		"thrift://[::1]":                "[::1]:9083",
		"http://host:8181":              "not a Hive metastore's address",
		"jdbc:hive2://host:10000":       "for JDBC",
		"thrift://host:65536":           "no port between",
		"thrift://host/logs":            "is not an address",
		"thrift://a;thrift://b":         "is not an address",
		"hdfs://host":                   "is not an address",
		"":                              "is not an address",
	} {
		if got, err := ParseAddress(address); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %q, %v; want %q", address, got, err, want)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add("thrift://[::1]:9083/")
	f.Fuzz(func(t *testing.T, address string) {
		if server, err := ParseAddress(address); err == nil {
			if again, err := ParseAddress(server); again != server {
				t.Errorf("%q gives %q, and that %q, %v", address, server, again, err)
			}
		}
	})
}

func TestServiceName(t *testing.T) {
	for principal, want := range map[string]string{"hive/_HOST@REALM": "hive/meta.example", "hive/Fixed": "hive/Fixed"} {
		if got := serviceName(principal, "Meta.Example"); got != want {
			t.Errorf("%s is %s", principal, got)
		}
	}
}

func TestSameLocation(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"file:/a/b", "file:///a//b/"}:                 true,
		{"hdfs://NN:8020/a", "hdfs://nn/a"}:            true,
		{"hdfs://nn:9000/a", "hdfs:///a"}:              true,
		{"/a:b", "hdfs://nn/a:b"}:                      true,
		{"hdfs://nn", "hdfs://nn/"}:                    true,
		{"hdfs://nn:9000/a", "hdfs://nn/a"}:            false,
		{"hdfs://other/a", "hdfs://nn/a"}:              false,
		{"file:/a", "hdfs:///a"}:                       false,
		{"hdfs://nn/A", "hdfs://nn/a"}:                 false,
		{"hdfs://nn/a%20b", "hdfs://nn/a b"}:           false,
		{"", "hdfs://nn/"}:                             false,
		{"hdfs://nn/a?x=1#y", "hdfs://nn/a?x=2#other"}: false,
	} {
		if SameLocation(pair[0], pair[1]) != want || SameLocation(pair[1], pair[0]) != want {
			t.Errorf("%q: want %t", pair, want)
		}
	}
}

func FuzzSameLocation(f *testing.F) {
	f.Add("hdfs://nn:8020/a", "hdfs:///a/")
	f.Fuzz(func(t *testing.T, a, b string) {
		if SameLocation(a, b) != SameLocation(b, a) || SameLocation(a, a) != (a != "") || SameLocation(a, a+"/x/below") {
			t.Errorf("%q and %q", a, b)
		}
	})
}

func keyed() *target {
	return &target{Table: &hivetable.Table{PartitionKeys: []string{"App", "dir1"}, Files: hivetable.Files{Location: "file:///logs", Levels: []string{"App", ""}}}}
}

func TestDirectoriesAsPartitions(t *testing.T) {
	for path, want := range map[string]string{
		"App=a%2fb/x=y":                  "app=a%2Fb/dir1=x%3Dy",
		"App=%5Fa/100%":                  "app=_a/dir1=100%25",
		"App=/%zz%C3%A9":                 "app=__HIVE_DEFAULT_PARTITION__/dir1=%25zzÃ©",
		"App=a":                          "it has 1 levels",
		"app=a/b":                        "does not begin with App=",
		"App=a/..":                       "not a path below",
		"App=a/" + long(128):             "over 255 characters",
		"App=" + slashes + "/" + slashes: "over 767 characters",
	} {
		if d := keyed().directory(path); d.flaw == "" && d.name != want || d.flaw != "" && !strings.Contains(d.flaw, want) {
			t.Errorf("%.40s: got %.60q, %q; want %q", path, d.name, d.flaw, want)
		}
	}
}

var slashes = strings.Repeat("%2F", 130)

// long has two UTF-16 units for each character.
func long(characters int) string { return strings.Repeat("😀", characters) }

func FuzzDirectory(f *testing.F) {
	f.Add("App=a%2Fb%/é%0a")
	f.Fuzz(func(t *testing.T, path string) {
		d := keyed().directory(path)
		if d.flaw != "" || !utf8.ValidString(path) {
			return
		}
		var values []string // as the metastore reads them from the name
		for level := range strings.SplitSeq(d.name, "/") {
			_, value, _ := strings.Cut(level, "=")
			values = append(values, unescape(value))
		}
		if !slices.Equal(values, d.values) {
			t.Errorf("%q has the values %q, and its name %q has %q", path, d.values, d.name, values)
		}
	})
}
