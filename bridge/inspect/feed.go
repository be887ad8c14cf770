package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sluice/bridge/config"
	"sluice/bridge/sources"
	"sluice/bridge/sources/spool"
	"sluice/bridge/sources/stream"
	"sluice/bridge/sources/tail"
)

// feed runs the source on the sample and nothing else, until its end or the context's.
func (t *trial) feed(ctx context.Context, rt sources.Runtime) error {
	path, remove, err := t.Sample.onDisk()
	if err != nil {
		return err
	}
	defer remove()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// No sender would pass on the byte order mark that an editor has saved.
	text := transform.NewReader(cancelable{ctx, file}, unicode.BOMOverride(transform.Nop))
	switch t.source.Type {
	case "tail":
		return t.feedTail(ctx, rt, path)
	case "spool":
		return t.feedSpool(ctx, rt, path)
	case "syslog":
		return t.feedSyslog(ctx, rt, text)
	case "netcat":
		return t.feedNetcat(ctx, rt, text)
	case "http":
		return t.feedHTTP(ctx, rt, text)
	case "exec", "avro":
		return t.feedLines(ctx, rt, text)
	}
	return config.UsageError(fmt.Sprintf("a source of type %s takes no sample; try its lines with --topic", t.source.Type))
}

// cancelable ends a long file with its context.
type cancelable struct {
	ctx context.Context
	io.Reader
}

func (c cancelable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}

var globCharacter = regexp.MustCompile(`[\\*?\[\]{}]`)

func (t *trial) feedTail(ctx context.Context, rt sources.Runtime, path string) error {
	settings, err := t.variant(map[string]string{"EXCLUDE": "", "ROTATED_PATHS": "", "START": "", "FLUME_POSITION_FILE": ""})
	if err != nil {
		return err
	}
	settings.(*tail.Settings).Paths = config.List{globCharacter.ReplaceAllString(path, `\$0`)} // a variable would be cut at commas
	return runOnce(ctx, settings, rt)
}

func (t *trial) feedSpool(ctx context.Context, rt sources.Runtime, path string) error {
	name := filepath.Base(path)
	if strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".FAILED") {
		return config.UsageError(fmt.Sprintf("a spool source takes no file whose name begins with a dot or ends in .FAILED; give it as - < %q", path))
	}
	settings, err := t.variant(map[string]string{
		"ON_COMPLETE":     "keep", // with which it neither renames nor deletes a file, even a damaged one
		"INCLUDE_PATTERN": regexp.QuoteMeta(name), "IGNORE_PATTERN": "", "RECURSIVE": "", "SETTLE_TIME": "0s",
		"COMPLETED_SUFFIX": "-" + name + "-", // which the name cannot end in, so that a completed file can be tried
	})
	if err != nil {
		return err
	}
	settings.(*spool.Settings).Dir = filepath.Dir(path)
	return runOnce(ctx, settings, rt)
}

func runOnce(ctx context.Context, settings sources.Settings, rt sources.Runtime) error {
	source, err := settings.Open(rt)
	if err != nil {
		return err
	}
	return source.Run(ctx, ctx)
}

// feedLines takes the sample as a command's output. An avro source gets its lines as the bodies of events without headers.
func (t *trial) feedLines(ctx context.Context, rt sources.Runtime, text io.Reader) (err error) {
	producer, lines := stream.NewProducer(rt, t.source.Common), &stream.Framer{In: text, Limit: int(t.source.Common.MaxEventSize)}
	failure := producer.Run(ctx, func() {
		err = producer.Pump(ctx, lines, stream.Size{}, func(b *stream.Batch, f stream.Frame) { b.Add(0, f.Body, f.Flag(nil)...) })
	})
	if errors.Is(err, io.EOF) {
		return failure
	}
	return err
}
