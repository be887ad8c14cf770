package snapshots

import (
	"bytes"
	"context"
	"fmt"

	"github.com/apache/iceberg-go"
)

const (
	formatVersion = 2

	// A manifest is written once it has so many bytes, and the next entries begin another.
	manifestSize = 4 << 20
)

// manifestKind is what the entries of one manifest have in common.
type manifestKind struct {
	spec    int32
	content iceberg.ManifestContent
}

func kindOf(m iceberg.ManifestFile) manifestKind {
	return manifestKind{m.PartitionSpecID(), m.ManifestContent()}
}

// manifestWriter writes entries into as many manifests as their kinds and their size ask for.
type manifestWriter struct {
	draft   *Draft
	open    map[manifestKind]*openManifest
	written []iceberg.ManifestFile
}

type openManifest struct {
	*iceberg.ManifestWriter
	content bytes.Buffer
}

func (d *Draft) newManifestWriter() *manifestWriter {
	return &manifestWriter{draft: d, open: map[manifestKind]*openManifest{}}
}

// write takes one of the library's methods Add, Existing and Delete, which gives the entry its status.
func (w *manifestWriter) write(ctx context.Context, kind manifestKind, as func(*iceberg.ManifestWriter, iceberg.ManifestEntry) error, e iceberg.ManifestEntry) error {
	m := w.open[kind]
	if m == nil {
		spec, err := w.draft.table.Spec(int(kind.spec))
		if err != nil {
			return err
		}
		m = &openManifest{}
		m.ManifestWriter, err = iceberg.NewManifestWriter(formatVersion, &m.content, spec.withAvroNames(), spec.Schema, w.draft.id, iceberg.WithManifestWriterContent(kind.content))
		if err != nil {
			return err
		}
		w.open[kind] = m
	}
	if err := as(m.ManifestWriter, e); err != nil {
		return fmt.Errorf("listing %s in a manifest: %w", e.DataFile().FilePath(), err)
	}
	if m.content.Len() < manifestSize {
		return nil
	}
	return w.store(ctx, kind)
}

func (w *manifestWriter) store(ctx context.Context, kind manifestKind) error {
	m := w.open[kind]
	delete(w.open, kind)
	if err := m.Close(); err != nil {
		return err
	}
	url, err := w.draft.writeFile(ctx, fmt.Sprintf("%s-m%d.avro", w.draft.attempt, len(w.draft.files)), m.content.Bytes())
	if err != nil {
		return err
	}
	file, err := m.ToManifestFile(url, int64(m.content.Len()))
	if err == nil {
		w.written = append(w.written, withEmptyBounds(file))
	}
	return err
}

// withEmptyBounds mends a manifest's summaries. The library would write a bound that is the
// empty string as null, which tells engines that there is no value, so they would skip the manifest.
func withEmptyBounds(m iceberg.ManifestFile) iceberg.ManifestFile {
	summaries := m.Partitions()
	for _, s := range summaries {
		for _, bound := range []*[]byte{s.LowerBound, s.UpperBound} {
			if bound != nil && *bound == nil {
				*bound = []byte{}
			}
		}
	}
	return iceberg.NewManifestFile(formatVersion, m.FilePath(), m.Length(), m.PartitionSpecID(), m.SnapshotID()).
		Content(m.ManifestContent()).SequenceNum(m.SequenceNum(), m.MinSequenceNum()).Partitions(summaries).
		AddedFiles(m.AddedDataFiles()).ExistingFiles(m.ExistingDataFiles()).DeletedFiles(m.DeletedDataFiles()).
		AddedRows(m.AddedRows()).ExistingRows(m.ExistingRows()).DeletedRows(m.DeletedRows()).Build()
}

// close stores what is open, and returns all the manifests.
func (w *manifestWriter) close(ctx context.Context) ([]iceberg.ManifestFile, error) {
	for kind := range w.open {
		if err := w.store(ctx, kind); err != nil {
			return nil, err
		}
	}
	return w.written, nil
}
