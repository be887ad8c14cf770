package format

import (
	"context"
	"fmt"
	"io"
	"math"

	"sluice/internal/schema"
)

// avroJoiner merges Avro files, of which one has a schema that contains all the others.
type avroJoiner struct {
	codec  string
	marker syncMarker
	widest schema.Schema
	last   schema.Schema // that was parsed, which the next piece is likely to have too
}

// open reads a piece's header up to its sync marker.
func (j *avroJoiner) open(p Piece) (*framing, schema.Schema, error) {
	f := p.fromStart()
	text := f.avroSchema()
	if f.err == nil { // the rest must be what sluice writes, with the codec of the name
		f = p.fromStart()
		f.expect(string(newAvroCodec(j.codec).newFormat(text, nil).header))
	}
	switch {
	case f.err != nil:
		return nil, schema.Schema{}, f.err
	case j.widest.Root != nil && text == j.widest.Text:
		return f, j.widest, nil
	case j.last.Root == nil || text != j.last.Text:
		root, err := schema.ParseStored(text)
		if err != nil {
			return nil, schema.Schema{}, fmt.Errorf("its schema %w", err)
		}
		j.last = schema.Schema{Text: text, Root: root}
	}
	return f, j.last, nil
}

func (j *avroJoiner) admit(p Piece) error {
	_, own, err := j.open(p)
	switch {
	case err != nil:
		return err
	case j.widest.Root != nil && j.widest.Root.Contains(own.Root):
	case j.widest.Root == nil || own.Root.Contains(j.widest.Root):
		j.widest = own
	default:
		return ErrCannotJoin
	}
	return nil
}

func (j *avroJoiner) join(ctx context.Context, w io.Writer, pieces []Piece) error {
	format := newAvroCodec(j.codec).newFormat(j.widest.Text, nil)
	format.codec.keepOne()
	blocks, err := newBlockWriter(w, &avroFile{format, j.marker})
	if err != nil {
		return err
	}
	var streams decompressor
	if err := readEach(ctx, pieces, func(p Piece) error { return j.copyPiece(p, blocks, &streams) }); err != nil {
		return err
	}
	return blocks.flush()
}

func (j *avroJoiner) copyPiece(p Piece, blocks *blockWriter, streams *decompressor) error {
	f, own, err := j.open(p)
	if err != nil {
		return err
	} else if !j.widest.Root.Contains(own.Root) {
		return errChanged
	}
	marker := string(f.bytes(int64(len(syncMarker{}))))
	var records int64
	for f.more() {
		count := f.within(f.long(), math.MaxInt32)
		packed := f.bytes(f.within(f.long(), p.Content.Size()))
		if f.expect(marker); f.err != nil {
			break
		}
		rows, err := j.decompress(packed, streams)
		if err != nil {
			return err
		}
		for range count {
			if blocks.rows, rows, err = j.widest.Root.Widen(blocks.rows, rows, own.Root); err != nil {
				return err
			} else if err := blocks.endRow(); err != nil {
				return err
			}
		}
		if records += count; len(rows) > 0 {
			return schema.ErrMalformedRow
		}
	}
	if f.err != nil {
		return f.err
	}
	return p.checkCount(records)
}

func (j *avroJoiner) decompress(packed []byte, streams *decompressor) ([]byte, error) {
	switch j.codec {
	case "deflate", "gzip":
		return streams.block(packed, bareDeflate)
	case "zstd":
		return streams.block(packed, ".zst")
	case "snappy":
		return decompressAvroSnappy(packed)
	}
	return packed, nil
}
