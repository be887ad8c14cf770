// Package rootdir is a sink's root directory: where its state, its dead letters and its
// data files lie, and the file operations that its readers and writers share.
//
// Paths are relative to the root, unless a comment says that they are absolute.
package rootdir

import (
	"context"
	"net/url"
	"path"
	"strings"

	"sluice/sinks/storage"
)

// The folders that sluice keeps below a root. Jobs skip names that begin with _,
// but globs descend into them, so every name inside begins with _ as well.
const (
	StateFolder = "_sluice"
	DeadFolder  = "_dead"
)

// GroupFolder returns the folder that holds a consumer group's state.
func GroupFolder(group string) string {
	return StateFolder + "/_" + strings.ReplaceAll(url.PathEscape(group), ":", "%3A")
}

// SourcesFile returns the file that lists the sources which a consumer group's done markers wait for.
func SourcesFile(group string) string { return GroupFolder(group) + "/_sources" }

// KeeperFolder returns the folder that holds the state of a consumer group's keeper.
func KeeperFolder(group string) string { return GroupFolder(group) + "/_keeper" }

// Dir is a root on a file system. It is safe for concurrent use.
type Dir struct {
	fs      storage.FS
	address string
	path    string
}

// New returns the root at an absolute path, without touching the file system.
// Address is what stands before a path in its URL, such as hdfs://host:8020.
func New(fs storage.FS, address, root string) *Dir { return &Dir{fs, address, path.Join("/", root)} }

// FS returns the file system, which takes absolute paths.
func (d *Dir) FS() storage.FS { return d.fs }

// Path makes a path absolute.
func (d *Dir) Path(relative string) string { return path.Join(d.path, relative) }

// URL returns the full name of a path, for people to read.
func (d *Dir) URL(relative string) string { return d.address + d.Path(relative) }

// String returns the root's own URL.
func (d *Dir) String() string { return d.address + d.path }

// List returns a folder's entries. A missing folder has none.
func (d *Dir) List(ctx context.Context, dir string) ([]storage.Entry, error) {
	entries, err := d.fs.List(ctx, d.Path(dir))
	return entries, storage.IgnoreMissing(err)
}

// Exists reports whether there is a file or a folder at a path.
func (d *Dir) Exists(ctx context.Context, relative string) (bool, error) {
	_, err := d.fs.Stat(ctx, d.Path(relative))
	return err == nil, storage.IgnoreMissing(err)
}

// RemoveEmpty removes a folder and then its parents, for as long as they are empty and lie below top.
func (d *Dir) RemoveEmpty(ctx context.Context, dir, top string) {
	for dir != top && dir != "." && storage.IgnoreMissing(d.fs.Remove(ctx, d.Path(dir))) == nil {
		dir = path.Dir(dir)
	}
}

// Missing returns those of the files that do not exist. It lists each of their folders once.
func (d *Dir) Missing(ctx context.Context, files []string) (missing []string, err error) {
	listed, present := map[string]bool{}, map[string]bool{}
	for _, file := range files {
		if folder := path.Dir(file); !listed[folder] {
			entries, err := d.List(ctx, folder)
			if err != nil {
				return nil, err
			}
			listed[folder] = true
			for _, e := range entries {
				present[path.Join(folder, e.Name)] = true
			}
		}
		if !present[file] {
			missing = append(missing, file)
		}
	}
	return missing, nil
}

// Groups returns the consumer groups that keep state below the root.
func (d *Dir) Groups(ctx context.Context) (groups []string, err error) {
	entries, err := d.List(ctx, StateFolder)
	for _, e := range entries {
		if group, bad := url.PathUnescape(strings.TrimPrefix(e.Name, "_")); e.Dir && bad == nil {
			groups = append(groups, group)
		}
	}
	return groups, err
}
