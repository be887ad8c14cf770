package ledger

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/sinks/deadletter"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// DeadLetters counts those that wait for a replay.
type DeadLetters struct {
	Folder  string `json:"folder"`
	Records int64  `json:"records"`
	Files   int    `json:"files"`
	// Uncounted is further files, which no receipt names any more and which were not read. They may be another consumer group's.
	Uncounted int `json:"uncounted_files,omitempty"`
}

// mostDeadFilesRead bounds the files that CountDead reads.
const mostDeadFilesRead = 1000

// CountDead counts a consumer group's dead letters in the files that have been neither replayed nor deleted.
func CountDead(ctx context.Context, root *rootdir.Dir, group string) (DeadLetters, error) {
	dead := DeadLetters{Folder: root.URL(rootdir.DeadFolder)}
	files, err := root.DeadFiles(ctx)
	if err != nil || len(files) == 0 {
		return dead, err
	}
	letters := map[rootdir.DeadFile]int64{}
	err = NewFeed(root, group).Next(ctx, func(_ ID, r receipt.Receipt) {
		if f, ok := r.DeadFile(); ok {
			letters[rootdir.DeadFile(f.Path)] = f.Records
		}
	})
	if err != nil {
		return dead, err
	}
	unnamed := 0
	for _, file := range files {
		n, named := letters[file]
		if !named {
			if unnamed++; unnamed > mostDeadFilesRead {
				dead.Uncounted++
				continue
			}
			err := root.ReadDead(ctx, group, file, 0, func(*kgo.Record) error { n++; return nil })
			if errors.Is(err, rootdir.ErrOtherGroup) || errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return dead, &fs.PathError{Op: "reading", Path: root.URL(string(file)), Err: err}
			}
		}
		dead.Records, dead.Files = dead.Records+n, dead.Files+1
	}
	return dead, nil
}

// EachDeadLetter calls each for a consumer group's letters that wait for a replay, by the hour of their commit.
// A file that cannot be read does not stop the others. An error of each does.
func EachDeadLetter(ctx context.Context, root *rootdir.Dir, group string, each func(rootdir.DeadFile, deadletter.Letter) error) error {
	files, err := root.DeadFiles(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, file := range files {
		var stopped error
		// A replay that was cut short has dealt with the lines before its head.
		replayed, _, err := NewReader(root).Head(ctx, OfReplay(group, file.ID()))
		if err == nil {
			err = root.ReadLetters(ctx, group, file, replayed.Offset, func(l deadletter.Letter) error {
				stopped = cmp.Or(ctx.Err(), each(file, l))
				return stopped
			})
		}
		if stopped = cmp.Or(stopped, ctx.Err()); stopped != nil {
			return stopped
		}
		if err != nil && !errors.Is(err, rootdir.ErrOtherGroup) && !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, &fs.PathError{Op: "reading", Path: root.URL(string(file)), Err: err})
		}
	}
	return errors.Join(failures...)
}
