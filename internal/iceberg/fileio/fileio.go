// Package fileio reads and writes the files that an Iceberg table names by URL, on a sink's file system.
package fileio

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"sluice/sinks/storage"
)

// maxFile bounds the metadata files, manifests and manifest lists that are read.
const maxFile = 64 << 20

// Path returns the absolute path in a URL. Iceberg's URLs are not escaped, and a local one may be written file:/a, file:///a or /a.
func Path(url string) string {
	if scheme, rest, found := strings.Cut(url, ":"); found && !strings.Contains(scheme, "/") {
		url = rest
		if rest, hasAuthority := strings.CutPrefix(rest, "//"); hasAuthority {
			_, url, _ = strings.Cut(rest, "/")
		}
	}
	return path.Join("/", url)
}

// Read returns a whole file of metadata.
func Read(ctx context.Context, fs storage.FS, url string) ([]byte, error) {
	file, err := fs.Open(ctx, Path(url))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(content) > maxFile {
		return nil, fmt.Errorf("%s is longer than %d MiB; expire the table's snapshots, or rewrite its manifests", url, maxFile>>20)
	}
	return content, err
}

// Write creates a file, and its directory if that is missing.
func Write(ctx context.Context, fs storage.FS, url string, content []byte) error {
	put := func() error {
		return fs.Put(ctx, Path(url), func(w io.Writer) error {
			_, err := bytes.NewReader(content).WriteTo(w)
			return err
		})
	}
	if err := put(); err == nil || storage.IgnoreMissing(err) != nil {
		return err
	}
	if err := fs.MkdirAll(ctx, path.Dir(Path(url))); err != nil {
		return err
	}
	return put()
}

// Remove deletes a file. One that is missing is no error.
func Remove(ctx context.Context, fs storage.FS, url string) error {
	return storage.IgnoreMissing(fs.Remove(ctx, Path(url)))
}
