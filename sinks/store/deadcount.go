package store

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/sinks"
	"sluice/sinks/layout"
	"sluice/sinks/receipt"
)

// deadTally counts dead letters by the directory that lacks them.
type deadTally struct {
	layout  *layout.Layout
	decoder *sinks.Decoder
	placer  *layout.Placer
	counts  map[string]int64 // by data directory, with its last slash
}

func (s *Store) newDeadTally() *deadTally {
	return &deadTally{s.cfg.Layout, sinks.NewDecoder(s.cfg.Decode), s.cfg.Layout.NewPlacer(), map[string]int64{}}
}

// add counts a record as Kafka gave it.
func (d *deadTally) add(r *kgo.Record) {
	defer d.decoder.Forget()
	if decoded, err := d.decoder.Decode(r); err == nil {
		r = decoded
	}
	key := string(d.placer.PlaceNearest(r))
	d.counts[key[:strings.LastIndexByte(key, '/')+1]]++
}

// byTimeDirectory counts under "" the letters that belong in none. It is nil if the path has no time directories.
func (d *deadTally) byTimeDirectory() map[string]int64 {
	if d == nil {
		return nil
	}
	periods, err := d.layout.Periods()
	if err != nil {
		return nil
	}
	counts := map[string]int64{}
	for below, n := range d.counts {
		dir, _, ok := periods.Of(below)
		if !ok {
			dir = ""
		}
		counts[dir] += n
	}
	return counts
}

// DeadIn returns what a receipt's DeadIn would hold for its file of dead letters, from the file itself.
// It is empty once the file has been replayed or deleted.
func (s *Store) DeadIn(ctx context.Context, group, file string) (map[string]int64, error) {
	tally := s.newDeadTally()
	err := replay{Store: s, group: group, file: deadFile(file)}.letters(ctx, 0, func(r *kgo.Record) error {
		tally.add(r)
		return nil
	})
	if err != nil {
		return nil, ignoreMissing(err)
	}
	return tally.byTimeDirectory(), nil
}

// GoneDeadFiles returns those of some files of dead letters that have been replayed or deleted.
func (s *Store) GoneDeadFiles(ctx context.Context, files []string) (gone []string, err error) {
	listed, present := map[string]bool{}, map[string]bool{}
	for _, file := range files {
		if folder := path.Dir(file); !listed[folder] {
			entries, err := s.list(ctx, path.Join(s.root, folder))
			if err != nil {
				return nil, err
			}
			listed[folder] = true
			for _, e := range entries {
				present[path.Join(folder, e.Name)] = true
			}
		}
		if !present[file] {
			gone = append(gone, file)
		}
	}
	return gone, nil
}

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
func (s *Store) CountDead(ctx context.Context, group string) (DeadLetters, error) {
	dead := DeadLetters{Folder: s.URL(deadFolder)}
	files, err := s.deadFiles(ctx)
	if err != nil || len(files) == 0 {
		return dead, err
	}
	letters := map[deadFile]int64{}
	err = s.NewFeed(group).Next(ctx, func(_ Trail, r receipt.Receipt) {
		if i := slices.IndexFunc(r.Files, func(f receipt.File) bool { return f.Dead }); i >= 0 {
			letters[deadFile(r.Files[i].Path)] = r.Files[i].Records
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
			err := replay{Store: s, group: group, file: file}.letters(ctx, 0, func(*kgo.Record) error { n++; return nil })
			if errors.Is(err, errOtherGroup) || errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return dead, &fs.PathError{Op: "reading", Path: s.URL(string(file)), Err: err}
			}
		}
		dead.Records, dead.Files = dead.Records+n, dead.Files+1
	}
	return dead, nil
}
