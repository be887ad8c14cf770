package harness

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/sinks/format"
)

// MergeLocalTree replaces the data files of each directory below a local one with
// a single file, without a keeper, and returns how many files it has replaced.
func MergeLocalTree(t testing.TB, root string) (replaced int) {
	t.Helper()
	files := map[string][]string{}
	Must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), "_") {
			return fs.SkipDir
		} else if err == nil && format.ExtensionOf(path) != "" {
			files[filepath.Dir(path)] = append(files[filepath.Dir(path)], path)
		}
		return err
	}))
	for dir, paths := range files {
		merge := format.NewMerger(nil, 64<<20).NewMerge()
		for _, path := range paths {
			data, err := os.ReadFile(path)
			Must(t, err)
			size := int64(len(data))
			records, _, err := format.Count(path, size, bytes.NewReader(data))
			Must(t, err)
			Must(t, merge.Add(format.Piece{Name: path, Content: io.NewSectionReader(bytes.NewReader(data), 0, size), Records: records}))
			Must(t, os.Remove(path))
		}
		var merged bytes.Buffer
		Must(t, merge.Write(t.Context(), &merged))
		Must(t, os.WriteFile(filepath.Join(dir, "merged"+format.ExtensionOf(paths[0])), merged.Bytes(), 0o600))
		replaced += len(paths)
	}
	return replaced
}
