package catalog

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"sluice/internal/metastore"
	"sluice/sinks/rootdir"
)

const (
	formatVersion = 2

	// encryptionKey is the property that makes Java encrypt a table's files.
	encryptionKey = "encryption.key-id"
)

// Location returns the URL that a sink's table has as its location. Hadoop takes
// no list of NameNodes, so a root with several gives a URL that names none.
func Location(root *rootdir.Dir, ref Ref) string {
	if address := strings.TrimSuffix(root.String(), root.Path(".")); strings.Contains(address, ",") {
		return "hdfs://" + root.Path(ref.Dir)
	}
	return root.URL(ref.Dir)
}

func unfit(ref Ref, format string, args ...any) error {
	return &UnfitError{Table: ref.Name, Reason: fmt.Sprintf(format, args...)}
}

// parse reads a table's metadata from its JSON, and refuses a table that sluice cannot write.
func parse(root *rootdir.Dir, ref Ref, file string, text []byte) (*Table, error) {
	metadata, err := table.ParseMetadataBytes(text)
	if err != nil {
		var head struct {
			Version int `json:"format-version"`
		}
		if json.Unmarshal(text, &head) == nil && head.Version > 0 && head.Version != formatVersion {
			return nil, checkVersion(ref, head.Version)
		}
		return nil, unreadable(ref, "in "+file, err)
	}
	t := &Table{Ref: ref, Metadata: metadata, MetadataFile: file}
	if err := checkFit(root, t); err != nil {
		return nil, err
	}
	return t, nil
}

func unreadable(ref Ref, where string, err error) error {
	return unfit(ref, "its metadata %s cannot be read (%s); repair the table, or give the sink another", where, quote(err))
}

func checkVersion(ref Ref, version int) error {
	switch {
	case version < formatVersion:
		return unfit(ref, "it has format version %d, and sluice writes version 2; upgrade it with ALTER TABLE %s SET TBLPROPERTIES ('format-version'='2')", version, ref.Name)
	case version > formatVersion:
		return unfit(ref, "it has format version %d, and sluice writes only version 2; give the sink a table of that version", version)
	}
	return nil
}

func checkFit(root *rootdir.Dir, t *Table) error {
	if err := checkVersion(t.Ref, t.Version()); err != nil {
		return err
	}
	want, properties := Location(root, t.Ref), t.Properties()
	if err := checkLocation(root, t.Ref, t.Location()); err != nil {
		return err
	}
	if dir := properties[table.WriteMetadataPathKey]; dir != "" && !metastore.SameFileSystem(dir, want) {
		return unfit(t.Ref, "its property %s is %s, which is not on the file system of %s; unset the property", table.WriteMetadataPathKey, dir, want)
	}
	if properties[encryptionKey] != "" || len(slices.Collect(t.EncryptionKeys())) > 0 {
		return encrypted(t.Ref)
	}
	_, err := isCompressed(t.Ref, t.Metadata)
	return err
}

func checkLocation(root *rootdir.Dir, ref Ref, location string) error {
	want := Location(root, ref)
	if metastore.SameLocation(location, want) {
		return nil
	}
	path := strings.TrimRight(location, "/")
	if dir := strings.Trim(ref.Dir, "/."); dir != "" {
		if above, found := strings.CutSuffix(path, "/"+dir); found {
			path = "one whose root is " + above
		} else {
			path = "one that puts this table's files in " + path
		}
	}
	return unfit(ref, "it lies at %s, and the sink writes to %s; set the sink's PATH to %s, or give it another table", location, want, path)
}

func encrypted(ref Ref) error {
	return unfit(ref, "it is encrypted (%s), and sluice writes plain files; give the sink a table without that property, in an encryption zone if need be", encryptionKey)
}

// isCompressed reports whether a table's metadata files are to be written with gzip.
func isCompressed(ref Ref, m table.Metadata) (bool, error) {
	codec := m.Properties().Get(table.MetadataCompressionKey, table.MetadataCompressionDefault)
	switch strings.ToLower(codec) {
	case table.MetadataCompressionCodecNone:
		return false, nil
	case table.MetadataCompressionCodecGzip:
		return true, nil
	}
	return false, unfit(ref, "its property %s is %q, which Java does not read; set it to none or gzip", table.MetadataCompressionKey, codec)
}
