package catalog

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/rs/zerolog"

	"sluice/internal/iceberg/fileio"
	"sluice/internal/metastore"
	"sluice/sinks/rootdir"
)

const (
	// maxMetadata bounds the JSON of one table.
	maxMetadata = 64 << 20

	plainSuffix = ".metadata.json"
	gzipSuffix  = ".gz.metadata.json"
)

// metadataFiles reads, writes and deletes the metadata files of a sink's tables.
type metadataFiles struct {
	root  *rootdir.Dir
	cache cache
}

// read returns the table in a metadata file. It is parsed only if the file's content is new.
func (f *metadataFiles) read(ctx context.Context, ref Ref, file string) (*Table, error) {
	text, err := fileio.Read(ctx, f.root.FS(), file)
	if err == nil && bytes.HasPrefix(text, []byte{0x1f, 0x8b}) {
		text, err = gunzip(text)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s, the metadata of the table %s: %w", file, ref.Name, err)
	}
	return f.parse(ref, file, text)
}

func (f *metadataFiles) parse(ref Ref, file string, text []byte) (*Table, error) {
	if s, found := f.cache.get(ref, file); found && s.digest == sha256.Sum256(text) {
		return s.Table, nil
	}
	t, err := parse(f.root, ref, file, text)
	if err == nil {
		f.cache.put(stateOf(t, text))
	}
	return t, err
}

func gunzip(packed []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(r, maxMetadata+1))
	if len(text) > maxMetadata {
		return nil, fmt.Errorf("it unpacks to more than %d MiB; expire the table's snapshots", maxMetadata>>20)
	}
	return text, err
}

// write stores a table's metadata at a URL, compressed if the name of its MetadataFile says so.
func (f *metadataFiles) write(ctx context.Context, t *Table, url string) (state, error) {
	if err := checkFit(f.root, t); err != nil {
		return state{}, err
	}
	text, err := json.Marshal(t.Metadata)
	if err != nil {
		return state{}, err
	}
	// The library writes this for a blob of statistics that has none, and Java then cannot read the table. No string can hold these bytes.
	text = bytes.ReplaceAll(text, []byte(`,"properties":null`), nil)
	if len(text) > maxMetadata {
		return state{}, fmt.Errorf("the metadata of the table %s would be longer than %d MiB; expire its snapshots", t.Name, maxMetadata>>20)
	}
	content := text
	if strings.HasSuffix(t.MetadataFile, gzipSuffix) {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(text) // a buffer does not fail
		_ = w.Close()
		content = packed.Bytes()
	}
	if err := fileio.Write(ctx, f.root.FS(), url, content); err != nil {
		return state{}, fmt.Errorf("writing the metadata of the table %s: %w", t.Name, err)
	}
	return stateOf(t, text), nil
}

// suffixFor is how the name of a metadata file ends, by a table's properties.
func suffixFor(t *Table) string {
	if compressed, _ := isCompressed(t.Ref, t.Metadata); compressed { // checkFit reports the error
		return gzipSuffix
	}
	return plainSuffix
}

// remove deletes a file that nothing names, also after its caller has given up. A failure costs only space.
func (f *metadataFiles) remove(ctx context.Context, url string) {
	if err := fileio.Remove(context.WithoutCancel(ctx), f.root.FS(), url); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Str("file", url).Msg("cannot delete a metadata file that is no longer needed; remove it as an orphan")
	}
}

// removeUnlogged deletes the metadata files that have left a table's log between two states, and returns them.
func (f *metadataFiles) removeUnlogged(ctx context.Context, base, next *Table) (removed []string) {
	if strings.EqualFold(next.Properties()[table.MetadataDeleteAfterCommitEnabledKey], "false") {
		return nil
	}
	kept := map[string]bool{fileio.Path(next.MetadataFile): true}
	for entry := range next.PreviousFiles() {
		kept[fileio.Path(entry.MetadataFile)] = true
	}
	for entry := range base.PreviousFiles() {
		if file := entry.MetadataFile; !kept[fileio.Path(file)] && ctx.Err() == nil && isOwnMetadata(next, file) {
			f.remove(ctx, file)
			removed = append(removed, file)
		}
	}
	return removed
}

// isOwnMetadata tells a table's own metadata files from those of a table that it was copied from.
func isOwnMetadata(t *Table, file string) bool {
	dir := file[:max(0, strings.LastIndex(file, "/"))]
	return metastore.SameLocation(dir, t.MetadataDir()) || metastore.SameLocation(dir, t.Location()+"/metadata")
}

// MetadataDir returns the URL under which the table's metadata and manifests go. The library's location provider would escape the URL, which Java does not undo.
func (t *Table) MetadataDir() string {
	if dir := t.Properties()[table.WriteMetadataPathKey]; dir != "" {
		return strings.TrimRight(dir, "/")
	}
	return strings.TrimRight(t.Location(), "/") + "/metadata"
}

// properties are the definition's, with the format version.
func (d Definition) properties() iceberg.Properties {
	properties := iceberg.Properties{}
	maps.Copy(properties, d.Properties)
	properties[table.PropertyFormatVersion] = strconv.Itoa(formatVersion)
	return properties
}

// firstState returns a new table, without a metadata file.
func firstState(root *rootdir.Dir, ref Ref, d Definition) (*Table, error) {
	metadata, err := table.NewMetadata(d.Schema, &d.Spec, table.UnsortedSortOrder, Location(root, ref), d.properties())
	if err != nil {
		return nil, fmt.Errorf("defining the table %s: %w", ref.Name, err)
	}
	return &Table{Ref: ref, Metadata: metadata}, nil
}

// nextState returns what a commit makes of base, without a metadata file. It is base itself if the updates change nothing.
func nextState(base *Table, requirements []table.Requirement, updates []table.Update) (*Table, error) {
	for _, r := range requirements {
		if err := r.Validate(base.Metadata); err != nil {
			return nil, fmt.Errorf("the table %s: %w: %w", base.Name, ErrConflict, err)
		}
	}
	metadata, err := table.UpdateTableMetadata(base.Metadata, updates, base.MetadataFile)
	if err != nil {
		return nil, fmt.Errorf("updating the table %s: %w", base.Name, err)
	}
	if files := slices.Collect(metadata.PreviousFiles()); len(files) == 0 || files[len(files)-1].MetadataFile != base.MetadataFile {
		return base, nil
	}
	return &Table{Ref: base.Ref, Metadata: metadata}, nil
}

func conflict(ref Ref) error { return fmt.Errorf("the table %s: %w", ref.Name, ErrConflict) }

// unchanged returns base if that is still the table's state, and otherwise ErrConflict.
func unchanged(ctx context.Context, c Catalog, base *Table) (*Table, error) {
	now, err := c.Load(ctx, base.Ref)
	switch {
	case errors.Is(err, ErrNoTable), err == nil && (now.MetadataFile != base.MetadataFile || now.TableUUID() != base.TableUUID()):
		return nil, conflict(base.Ref)
	case err != nil:
		return nil, err
	}
	return base, nil
}
