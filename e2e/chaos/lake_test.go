package chaos

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// lake looks at the sinks' directories while the faults go on. It belongs to one goroutine.
type lake struct {
	addrs  []string
	roots  []string
	client *hdfs.Client
}

// use makes a new client after an error, since the old one would shun the NameNode for a while.
func (l *lake) use(do func() error) error {
	if l.client == nil {
		me, err := user.Current()
		if err != nil {
			return err
		}
		if l.client, err = hdfs.NewClient(hdfs.ClientOptions{Addresses: l.addrs, User: me.Username}); err != nil {
			return err
		}
	}
	err := do()
	if err != nil {
		l.close()
	}
	return err
}

// another returns a lake for another goroutine.
func (l *lake) another() *lake { return &lake{addrs: l.addrs, roots: l.roots} }

func (l *lake) close() {
	if l.client != nil {
		l.client.Close()
		l.client = nil
	}
}

// directory is a time directory of one sink.
type directory struct {
	root  string
	start int64 // in seconds
}

func (d directory) String() string { return path.Join(d.root, strconv.FormatInt(d.start, 10)) }

// listing is a directory at one moment.
type listing struct {
	files  []string
	marked bool
}

// list returns the wanted directories.
func (l *lake) list(wanted func(directory) bool) (map[directory]listing, error) {
	listings := map[directory]listing{}
	return listings, l.use(func() error {
		for _, root := range l.roots {
			entries, err := l.client.ReadDir(root)
			if err != nil {
				return err
			}
			for _, entry := range entries {
				start, err := strconv.ParseInt(entry.Name(), 10, 64)
				if dir := (directory{root, start}); err == nil && wanted(dir) {
					if listings[dir], err = l.listOne(dir); err != nil {
						return err
					}
				}
			}
		}
		return nil
	})
}

func (l *lake) listOne(dir directory) (now listing, err error) {
	entries, err := l.client.ReadDir(dir.String()) // one call, so one moment
	for _, e := range entries {
		if e.Name() == markerName {
			now.marked = true
		} else {
			now.files = append(now.files, path.Join(dir.String(), e.Name()))
		}
	}
	return now, err
}

// watchMarkers returns, for each directory, the files that were there when its marker was first seen.
func (l *lake) watchMarkers(ctx context.Context) map[directory][]string {
	defer l.close()
	atMarking := map[directory][]string{}
	for ctx.Err() == nil {
		listings, _ := l.list(func(dir directory) bool { _, seen := atMarking[dir]; return !seen }) // HDFS is often away
		for dir, now := range listings {
			if now.marked {
				atMarking[dir] = now.files
			}
		}
		time.Sleep(250 * time.Millisecond)
	}
	return atMarking
}

// storesLinesSince returns a condition: of every stream, a line that was written at or after a time is visible.
func (l *lake) storesLinesSince(since time.Time, streams []string) func() error {
	missing, read := map[string]bool{}, map[string]bool{}
	for _, stream := range streams {
		missing[stream] = true
	}
	return func() error {
		listings, err := l.list(func(dir directory) bool { return dir.start >= directoryOf(since.UnixMilli()) })
		if err != nil {
			return err
		}
		for _, dir := range listings {
			for _, file := range dir.files {
				if read[file] {
					continue
				}
				data, err := l.read(file)
				if err != nil {
					return err
				}
				read[file] = true
				for line := range bytes.Lines(data) {
					if millis, rest := cutTime(line); millis >= since.UnixMilli() {
						stream, _, _ := bytes.Cut(rest, []byte(" "))
						delete(missing, string(stream))
					}
				}
			}
		}
		if len(missing) > 0 {
			return fmt.Errorf("no line of %v since %s is stored", slices.Sorted(maps.Keys(missing)), since.UTC().Format(time.TimeOnly))
		}
		return nil
	}
}

func (l *lake) read(file string) (data []byte, err error) {
	err = l.use(func() error {
		data, err = l.client.ReadFile(file)
		return err
	})
	return data, err
}

// allMarked is a condition: every directory with files has a marker.
func (l *lake) allMarked() error {
	listings, err := l.list(func(directory) bool { return true })
	maps.DeleteFunc(listings, func(_ directory, dir listing) bool { return dir.marked || len(dir.files) == 0 })
	if err == nil && len(listings) > 0 {
		err = fmt.Errorf("the directories %v have no marker", slices.Collect(maps.Keys(listings)))
	}
	return err
}

// staged returns what is in the staging folders, and the folders of merges' inputs.
func (l *lake) staged() (paths []string, err error) {
	err = l.use(func() error {
		for _, root := range l.roots {
			err := l.client.Walk(root, func(name string, _ fs.FileInfo, err error) error {
				if os.IsNotExist(err) {
					return nil
				} else if strings.Contains(name, "/_staged/") || strings.Contains(name, "/_sluice-merging-") {
					paths = append(paths, name)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return paths, err
}
