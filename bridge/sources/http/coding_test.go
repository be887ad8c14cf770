package http

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"sluice/bridge/sources/stream/streamtest"
)

type packer struct {
	coding string
	pack   func(text string) string
}

func packers() map[string]packer {
	through := func(open func(io.Writer) io.WriteCloser) func(string) string {
		return func(text string) string {
			var out strings.Builder
			w := open(&out)
			_, _ = io.WriteString(w, text) // a Builder cannot fail
			w.Close()
			return out.String()
		}
	}
	zstdWriter := func(w io.Writer) io.WriteCloser {
		z, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(8<<20))
		return z
	}
	return map[string]packer{
		"zstd stream": {"zstd", through(zstdWriter)},
		"zstd frames with their sizes": {"ZSTD", func(text string) string {
			z := zstdWriter(nil).(*zstd.Encoder)
			return string(z.EncodeAll([]byte(text[len(text)/2:]), z.EncodeAll([]byte(text[:len(text)/2]), nil)))
		}},
		"zlib": {"deflate", through(func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) })},
		"bare deflate": {"deflate", through(func(w io.Writer) io.WriteCloser {
			z, _ := flate.NewWriter(w, flate.BestSpeed)
			return z
		})},
		"snappy block":  {"snappy", func(text string) string { return string(snappy.Encode(nil, []byte(text))) }},
		"snappy frames": {"snappy", through(func(w io.Writer) io.WriteCloser { return snappy.NewBufferedWriter(w) })},
	}
}

func TestEveryCodingUpToTheLimit(t *testing.T) {
	const limit = 300 << 10
	var random strings.Builder
	for random.Len() < 100<<10 {
		random.WriteString(rand.Text())
	}
	for name, p := range packers() {
		t.Run(name, func(t *testing.T) {
			rig := start(streamtest.New(t), vars{"MAX_REQUEST_SIZE": "300KiB", "FORMAT": "lines"})
			full, short := strings.Repeat("x", limit), p.pack("\ufeffa\r\nb\r\n")
			for _, c := range []struct {
				body   string
				status int
			}{
				{short, http.StatusOK},
				{p.pack(random.String()), http.StatusOK},
				{p.pack(full), http.StatusOK},
				{p.pack(full + "x"), http.StatusRequestEntityTooLarge},
				{short[:len(short)-1], http.StatusBadRequest},
				{short + "more", http.StatusBadRequest},
				{"not compressed at all", http.StatusBadRequest},
			} {
				if got := post(t, rig, c.body, "Content-Encoding: "+p.coding); got.status != c.status {
					t.Errorf("%.40q: %+v, want %d", c.body, got, c.status)
				}
			}
			rig.Expect("a", "b", random.String(), full)
		})
	}
}

func TestABodyThatUnpacksToFarMoreIsNotUnpackedWhole(t *testing.T) {
	const limit, size = 256 << 10, 128 << 20
	for _, name := range []string{"zstd stream", "snappy frames"} { // these can be joined
		p := packers()[name]
		packed := bytes.Repeat([]byte(p.pack(strings.Repeat("x", 1<<20))), size>>20)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := unpackers[p.coding](packed, limit)
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, errUnpacksTooLarge) || took > size/2 {
			t.Errorf("%s: %v, after allocating %d bytes", name, err, took)
		}
	}
	if _, err := unsnappy(binary.AppendUvarint(nil, 1<<30), limit); !errors.Is(err, errUnpacksTooLarge) {
		t.Errorf("a block that claims a gigabyte: %v", err)
	}
	const emptyFrameWithAWindowOf128MiB = "\x28\xb5\x2f\xfd\x00\x88\x01\x00\x00"
	if _, err := unzstd([]byte(emptyFrameWithAWindowOf128MiB), limit); err == nil || !strings.Contains(err.Error(), "--long") {
		t.Errorf("a wide window: %v", err)
	}
}

func FuzzUnpack(f *testing.F) {
	for _, p := range packers() {
		f.Add([]byte(p.pack("a line\nand a line\n")), uint16(9))
	}
	f.Fuzz(func(t *testing.T, data []byte, limit uint16) {
		for coding, unpack := range unpackers {
			body, err := unpack(data, int(limit)+1)
			if err != nil {
				continue
			}
			if again, _ := unpack(data, 1<<17); len(body) > int(limit)+1 || !bytes.Equal(body, again) {
				t.Errorf("%s gave %d bytes at a limit of %d, and %d at a larger one", coding, len(body), int(limit)+1, len(again))
			}
		}
	})
}
