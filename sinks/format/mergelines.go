package format

import (
	"bytes"
	"context"
	"errors"
	"io"
)

// linesJoiner merges text or json. It never holds a whole line, so a block may end in the middle of one.
type linesJoiner struct {
	codec            string
	mayHaveLineFeeds bool // in a record
}

// admit has no header to read.
func (*linesJoiner) admit(Piece) error { return nil }

func (j *linesJoiner) join(ctx context.Context, w io.Writer, pieces []Piece) error {
	codec := newHadoopCodec(j.codec)
	codec.keepOne()
	blocks, err := newBlockWriter(w, &lines{codec: codec})
	if err != nil {
		return err
	}
	var streams decompressor
	err = readEach(ctx, pieces, func(p Piece) error {
		text := lineCopier{blocks: blocks}
		if err := streams.copy(&text, p.fromStart().r, codec.extension); err != nil {
			return err
		}
		if text.isInLine {
			return errors.New("its last line has no end")
		} else if j.mayHaveLineFeeds && p.Records > 0 && text.lines > p.Records {
			return nil
		}
		return p.checkCount(text.lines)
	})
	if err != nil {
		return err
	}
	return blocks.flush()
}

type lineCopier struct {
	blocks   *blockWriter
	lines    int64
	isInLine bool
}

func (c *lineCopier) Write(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	c.lines, c.isInLine = c.lines+int64(bytes.Count(text, []byte{'\n'})), text[len(text)-1] != '\n'
	c.blocks.rows = append(c.blocks.rows, text...)
	return len(text), c.blocks.endRow()
}
