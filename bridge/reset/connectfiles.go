package reset

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"regexp"
	"strconv"
	"strings"

	"sluice/sinks/storage"
)

var connectName = regexp.MustCompile(`^([\w.-]+)\+(\d{1,9})\+(\d+)\+(\d+)(\..*)?$`)

// connectFile is what the name of one of Connect's files says: topic+partition+first+last, and an extension.
type connectFile struct {
	topic       string
	partition   int32
	first, last int64
}

func parseConnectName(name string) (file connectFile, ok bool) {
	parts := connectName.FindStringSubmatch(name)
	if parts == nil {
		return file, false
	}
	partition, _ := strconv.ParseInt(parts[2], 10, 32) // nine digits fit
	first, firstErr := strconv.ParseInt(parts[3], 10, 63)
	last, lastErr := strconv.ParseInt(parts[4], 10, 63)
	return connectFile{parts[1], int32(partition), first, last}, firstErr == nil && lastErr == nil
}

// connectTopic is what Connect has stored of one topic. It changes nothing.
type connectTopic struct {
	fs        storage.FS
	name      string
	dir, logs string // of this topic; logs is empty if the names alone are to count
	temporary string // the folder of its files that have not been moved

	next map[int32]int64 // by partition: the offset after the greatest in a name
}

func readConnectTopic(ctx context.Context, files storage.FS, c *Connect, name string) (*connectTopic, error) {
	below := func(dir string, more ...string) string {
		return path.Join("/", strings.ReplaceAll(dir, "${topic}", name), path.Join(more...))
	}
	t := &connectTopic{fs: files, name: name, dir: below(c.TopicsDir, name), temporary: below(c.TopicsDir, "+tmp", name), next: map[int32]int64{}}
	if c.LogsDir != None {
		t.logs = below(c.LogsDir, name)
	}
	err := t.walk(ctx, t.dir, func(name string) {
		if file, ok := parseConnectName(name); ok && file.topic == t.name {
			t.next[file.partition] = max(t.next[file.partition], file.last+1)
		}
	})
	if err == nil && len(t.next) == 0 {
		err = fmt.Errorf("%s has no file of Connect's, with a name such as %s+0+0000000000+0000000099.avro; give the connector's topics.dir as --topics-dir, or move only its topics with --topic", t.dir, name)
	}
	return t, err
}

// walk gives the name of each file below a directory, which may be missing.
func (t *connectTopic) walk(ctx context.Context, dir string, each func(name string)) error {
	entries, err := t.fs.List(ctx, dir)
	for _, entry := range entries {
		if !entry.Dir {
			each(entry.Name)
		} else if err := t.walk(ctx, path.Join(dir, entry.Name), each); err != nil {
			return err
		}
	}
	return storage.IgnoreMissing(err)
}

// resume returns the first offset of a partition that Connect has not stored, or Earliest if it has stored none.
//
// One commit moves a file into each of several directories, one by one, and their ranges overlap. So
// the greatest offset in a name is sound only if all files of the last commit have arrived.
func (t *connectTopic) resume(ctx context.Context, partition int32) (int64, error) {
	next, hasFiles := t.next[partition]
	commit, log, err := t.readLogs(ctx, partition, hasFiles)
	switch {
	case err != nil:
		return 0, err
	case len(commit) > 0:
		return next, t.checkCommit(ctx, commit, log, next)
	case !hasFiles:
		return Earliest, nil
	}
	waiting := 0
	if err := t.walk(ctx, t.temporary, func(string) { waiting++ }); err != nil || waiting == 0 {
		return next, err
	}
	return 0, fmt.Errorf("%s has %d files, and no write-ahead log says whether they were committed; start the connector, let it commit, and stop it again", t.temporary, waiting)
}

// readLogs looks where Connect does: in the log, and then in the one that its last start has set aside.
func (t *connectTopic) readLogs(ctx context.Context, partition int32, hasFiles bool) (commit []loggedFile, log string, err error) {
	if t.logs == "" {
		return nil, "", nil
	}
	dir := path.Join(t.logs, fmt.Sprint(partition))
	if _, err := t.fs.Stat(ctx, dir); errors.Is(err, fs.ErrNotExist) && hasFiles {
		return nil, "", fmt.Errorf("%s, the folder of its write-ahead log, is missing; give the connector's logs.dir as --logs-dir, or %s if the logs were deleted", dir, None)
	}
	for _, log := range []string{dir + "/log", dir + "/log.1"} {
		file, err := t.fs.Open(ctx, log)
		if err == nil {
			commit, err = lastCommit(file)
			file.Close()
		}
		if storage.IgnoreMissing(err) != nil {
			return nil, "", fmt.Errorf("reading %s: %w", log, err)
		} else if len(commit) > 0 {
			return commit, log, nil
		}
	}
	return nil, "", nil
}

// checkCommit fails unless every file of the last commit is in its place, and no file is later.
func (t *connectTopic) checkCommit(ctx context.Context, commit []loggedFile, log string, next int64) error {
	first, end := int64(math.MaxInt64), int64(0)
	var missing []loggedFile
	for _, logged := range commit {
		file, ok := parseConnectName(path.Base(logged.final))
		if !ok {
			return fmt.Errorf("reading %s: %w", log, errLogDamaged)
		} else if !strings.HasPrefix(pathOf(logged.final), t.dir+"/") {
			return fmt.Errorf("%s is of a connector that writes to %s, and not below %s; give both --topics-dir and --logs-dir of one connector", log, path.Dir(pathOf(logged.final)), t.dir)
		}
		first, end = min(first, file.first), max(end, file.last+1)
		if _, err := t.fs.Stat(ctx, pathOf(logged.final)); errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, logged)
		} else if err != nil {
			return err
		}
	}
	if next > end {
		return fmt.Errorf("a file goes up to offset %d, and %s only to %d; if the connector was killed, start it and stop it again, which closes that log", next-1, log, end-1)
	}
	for _, logged := range missing {
		if _, err := t.fs.Stat(ctx, pathOf(logged.temporary)); err == nil {
			return fmt.Errorf("the connector stopped in a commit, and has not moved %s to %s; start it, which finishes the commit, and stop it again", pathOf(logged.temporary), pathOf(logged.final))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s, of the last commit, is gone. If you have moved it, reset this partition with --to %d. If not, its records were never stored: delete the other files from offset %d on, and reset it with --to %[3]d",
			pathOf(missing[0].final), end, first)
	}
	return nil
}

// pathOf drops the scheme and the host. Connect joins names without escaping them, so this is no URL to parse.
func pathOf(url string) string {
	if _, rest, ok := strings.Cut(url, "://"); ok {
		_, url, _ = strings.Cut(rest, "/")
	}
	return path.Join("/", url)
}
