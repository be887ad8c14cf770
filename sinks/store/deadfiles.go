package store

import (
	"context"
	"path"
	"strings"
	"time"

	"sluice/sinks/deadletter"
)

// replayedFolder, in the dead folder, keeps the files that a replay has sent through.
const replayedFolder = "_replayed"

// deadFile is the path, below the root, of a file of dead letters that no replay has finished.
type deadFile string

// newDeadFile files dead letters by the day and hour of their commit, in UTC,
// because an HDFS directory takes only about a million entries.
func newDeadFile(stem string, committed time.Time) deadFile {
	utc := committed.UTC()
	return deadFile(path.Join(deadFolder, "_"+utc.Format(time.DateOnly), "_"+utc.Format("15"), "_"+stem+deadletter.Extension))
}

// id is that of the transaction that wrote the file.
func (f deadFile) id() string {
	name := strings.TrimSuffix(string(f), deadletter.Extension)
	return name[len(name)-idLength:]
}

// replayed is where the file goes when a replay has finished it.
func (f deadFile) replayed() string {
	return path.Join(deadFolder, replayedFolder, strings.TrimPrefix(string(f), deadFolder))
}

// deadFiles lists those of every consumer group, in dated folders or directly in the dead folder.
func (s *Store) deadFiles(ctx context.Context) ([]deadFile, error) {
	const datedLevels = 2
	return s.deadFilesIn(ctx, deadFolder, datedLevels)
}

func (s *Store) deadFilesIn(ctx context.Context, dir string, levels int) (files []deadFile, err error) {
	entries, err := s.list(ctx, path.Join(s.root, dir))
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		switch name, isLetters := strings.CutSuffix(e.Name, deadletter.Extension); {
		case !e.Dir && isLetters && len(name) >= idLength:
			files = append(files, deadFile(path.Join(dir, e.Name)))
		case e.Dir && levels > 0 && e.Name != replayedFolder:
			below, err := s.deadFilesIn(ctx, path.Join(dir, e.Name), levels-1)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		}
	}
	return files, nil
}

// unreplayed returns the transaction ids of the dead-letter files that a replay may still work on.
func (s *Store) unreplayed(ctx context.Context) (map[string]bool, error) {
	files, err := s.deadFiles(ctx)
	ids := map[string]bool{}
	for _, f := range files {
		ids[f.id()] = true
	}
	return ids, err
}

// removeEmptyFolders removes the dated folders of a file that has moved, unless they hold others.
// A worker that needs one again makes it again.
func (s *Store) removeEmptyFolders(ctx context.Context, moved deadFile) {
	for dir := path.Dir(string(moved)); dir != deadFolder; dir = path.Dir(dir) {
		if s.fs.Remove(ctx, path.Join(s.root, dir)) != nil {
			return
		}
	}
}
