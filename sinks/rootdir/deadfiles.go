package rootdir

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/sinks/deadletter"
	"sluice/sinks/receipt"
)

// replayedFolder, in the dead folder, keeps the files that a replay has finished.
const replayedFolder = "_replayed"

// DeadFile is the path of a file of dead letters that no replay has finished.
type DeadFile string

// NewDeadFile places a file of dead letters by the day and hour of its commit, in UTC,
// because an HDFS directory takes only about a million entries.
func NewDeadFile(stem string, committed time.Time) DeadFile {
	utc := committed.UTC()
	return DeadFile(path.Join(DeadFolder, "_"+utc.Format(time.DateOnly), "_"+utc.Format("15"), "_"+stem+deadletter.Extension))
}

// ID is that of the transaction that wrote the file.
func (f DeadFile) ID() string {
	name := strings.TrimSuffix(string(f), deadletter.Extension)
	return name[len(name)-receipt.IDLength:]
}

// replayed is where the file goes when a replay has finished it.
func (f DeadFile) replayed() string {
	return path.Join(DeadFolder, replayedFolder, strings.TrimPrefix(string(f), DeadFolder))
}

// datedLevels are the folders of the day and the hour.
const datedLevels = 2

// DeadFiles lists those of every consumer group, in dated folders or directly in the dead folder.
func (d *Dir) DeadFiles(ctx context.Context) ([]DeadFile, error) {
	return d.deadFilesIn(ctx, DeadFolder, datedLevels)
}

// ReplayedFiles lists the files of dead letters that a replay has finished, by the paths that they have now.
func (d *Dir) ReplayedFiles(ctx context.Context) ([]DeadFile, error) {
	return d.deadFilesIn(ctx, path.Join(DeadFolder, replayedFolder), datedLevels)
}

// HourEnd returns the end of the hour in which the file was committed, if it lies in dated folders.
func (f DeadFile) HourEnd() (time.Time, bool) {
	hour := path.Dir(string(f))
	start, err := time.Parse(time.DateOnly+"15", strings.ReplaceAll(path.Base(path.Dir(hour))+path.Base(hour), "_", ""))
	return start.Add(time.Hour), err == nil
}

func (d *Dir) deadFilesIn(ctx context.Context, dir string, levels int) (files []DeadFile, err error) {
	entries, err := d.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		switch name, isLetters := strings.CutSuffix(e.Name, deadletter.Extension); {
		case !e.Dir && isLetters && len(name) >= receipt.IDLength:
			files = append(files, DeadFile(path.Join(dir, e.Name)))
		case e.Dir && levels > 0 && e.Name != replayedFolder:
			below, err := d.deadFilesIn(ctx, path.Join(dir, e.Name), levels-1)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		}
	}
	return files, nil
}

// DeadFileIDs returns the ID of each of the DeadFiles. A replay may still work on those, and on no other.
func (d *Dir) DeadFileIDs(ctx context.Context) (map[string]bool, error) {
	files, err := d.DeadFiles(ctx)
	ids := map[string]bool{}
	for _, f := range files {
		ids[f.ID()] = true
	}
	return ids, err
}

// ErrOtherGroup means that a file of dead letters belongs to another sink with the same root.
var ErrOtherGroup = errors.New("another consumer group's file")

// ReadDead calls each for the records of a consumer group's file of dead letters, leaving out the first skip.
func (d *Dir) ReadDead(ctx context.Context, group string, file DeadFile, skip int64, each func(*kgo.Record) error) error {
	return d.ReadLetters(ctx, group, file, skip, func(l deadletter.Letter) error { return each(l.Record) })
}

// ReadLetters is ReadDead with each record's reason.
func (d *Dir) ReadLetters(ctx context.Context, group string, file DeadFile, skip int64, each func(deadletter.Letter) error) error {
	f, err := d.fs.Open(ctx, d.Path(string(file)))
	if err != nil {
		return err
	}
	defer f.Close()
	for reader, line := deadletter.NewReader(f), int64(0); ; line++ {
		letter, err := reader.NextLetter()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err == nil && letter.Group != group:
			err = ErrOtherGroup
		case err == nil && line >= skip:
			err = each(letter)
		}
		if err != nil {
			return err
		}
	}
}

// MoveToReplayed moves a file that a replay has finished out of DeadFiles, and
// removes its dated folders if they are empty. A worker that needs one makes it again.
func (d *Dir) MoveToReplayed(ctx context.Context, file DeadFile) error {
	if _, err := d.Move(ctx, string(file), file.replayed()); err != nil {
		return err
	}
	d.RemoveEmpty(ctx, path.Dir(string(file)), DeadFolder)
	return nil
}
