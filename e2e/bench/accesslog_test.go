//go:build bench

package bench

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/e2e/harness"
)

// digest stands for a set of lines in any order.
type digest struct{ lines, sum uint64 }

func (d *digest) add(line []byte) {
	d.lines++
	d.sum += uint64(crc32.ChecksumIEEE(line))
}

func (d digest) times(n int) digest { return digest{d.lines * uint64(n), d.sum * uint64(n)} }

// accessLog makes a web server's lines in the combined format. Clients and
// pages follow Zipf's law, and sizes, ids and times are noise, so that it
// compresses about as real logs do.
type accessLog struct {
	random         *rand.Rand
	clients, pages *rand.Zipf
	now            time.Time
}

const accessTime = "02/Jan/2006:15:04:05 -0700"

var (
	words = strings.Fields(`account api archive article assets basket blog brand catalog category checkout compare deals docs
		feed gallery help images item login media news offers orders product profile review search shop static store video`)
	browsers = []string{
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/%d.0 Safari/537.36",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) Mobile/15E%d",
		"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/%d.0",
		"okhttp/4.%d.0",
	}
	methods  = []string{"GET", "GET", "GET", "GET", "GET", "GET", "POST", "HEAD"}
	statuses = []int{200, 200, 200, 200, 200, 200, 200, 200, 304, 304, 302, 404, 500}
)

func newAccessLog() *accessLog {
	random := rand.New(rand.NewPCG(7, 7))
	return &accessLog{
		random: random, clients: rand.NewZipf(random, 1.1, 8, 200_000), pages: rand.NewZipf(random, 1.1, 4, 50_000),
		now: time.Date(2026, 3, 5, 7, 0, 0, 0, time.UTC),
	}
}

func scatter(n uint64) uint64 { return (n + 1) * 0x9e3779b97f4a7c15 >> 16 }

func word(n uint64) string { return words[n%uint64(len(words))] }

func (l *accessLog) appendLine(dst []byte) []byte {
	r := l.random
	l.now = l.now.Add(time.Duration(r.IntN(1400)) * time.Microsecond)
	client, page, from := scatter(l.clients.Uint64()), scatter(l.pages.Uint64()), scatter(l.pages.Uint64())
	dst = fmt.Appendf(dst, "10.%d.%d.%d - - [", byte(client), byte(client>>8), byte(client>>16))
	dst = l.now.AppendFormat(dst, accessTime)
	dst = fmt.Appendf(dst, `] "%s /%s/%s/%d?id=%08x HTTP/1.1" %d %d "https://example.com/%s" "`,
		methods[r.IntN(len(methods))], word(page), word(page>>8), page>>16%100_000, r.Uint32(),
		statuses[r.IntN(len(statuses))], r.IntN(60_000), word(from))
	dst = fmt.Appendf(dst, browsers[client>>24%uint64(len(browsers))], 110+client>>32%30)
	return append(dst, '"')
}

var accessColumns = strings.Fields("client ident user time method path protocol status bytes referer agent extra")

// accessRow cuts a line of an accessLog into the values of accessColumns.
func accessRow(line string) (row, error) {
	next := func(end string) (field string) {
		field, line, _ = strings.Cut(line, end)
		return field
	}
	client := next(" - - [")
	at, timeErr := time.Parse(accessTime, next(`] "`))
	r := row(0).text(client).null().null().time(at).text(next(" ")).text(next(" ")).text(next(`" `))
	status, statusErr := strconv.ParseInt(next(" "), 10, 64)
	size, sizeErr := strconv.ParseInt(next(` "`), 10, 64)
	return r.integer(status).integer(size).text(next(`" "`)).text(next(`"`)).null(), errors.Join(timeErr, statusErr, sizeErr)
}

// input is files of log lines.
type input struct {
	glob   string
	files  []string
	digest digest
	bytes  int64
}

func (in input) gigabytes() float64 { return float64(in.bytes) / 1e9 }

// newInput spreads the same lines over any number of files.
func newInput(b *testing.B, lines, files int) input {
	dir, log := b.TempDir(), newAccessLog()
	in := input{glob: filepath.Join(dir, "*.log")}
	out := bufio.NewWriterSize(nil, 1<<20)
	var line []byte
	for i := range files {
		file, err := os.Create(filepath.Join(dir, fmt.Sprintf("access%d.log", i)))
		harness.Must(b, err)
		out.Reset(file)
		for range lines / files {
			line = log.appendLine(line[:0])
			in.digest.add(line)
			line = append(line, '\n')
			in.bytes += int64(len(line))
			_, _ = out.Write(line) // Flush returns the first error
		}
		harness.Must(b, out.Flush())
		harness.Must(b, file.Close())
		in.files = append(in.files, file.Name())
	}
	return in
}

// lines reads the input's first file. Each line is valid until the next.
func (in input) lines(b *testing.B) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		file, err := os.Open(in.files[0])
		harness.Must(b, err)
		defer file.Close()
		scanner := bufio.NewScanner(bufio.NewReaderSize(file, 1<<20))
		for scanner.Scan() && yield(scanner.Bytes()) {
		}
		harness.Must(b, scanner.Err())
	}
}

// repeated is one file that holds the input's first file so many times.
func (in input) repeated(b *testing.B, times int) input {
	name := filepath.Join(b.TempDir(), "access.log")
	out, err := os.Create(name)
	harness.Must(b, err)
	for range times {
		file, err := os.Open(in.files[0])
		harness.Must(b, err)
		_, err = io.Copy(out, file)
		harness.Must(b, err)
		harness.Must(b, file.Close())
	}
	harness.Must(b, out.Close())
	return input{glob: name, files: []string{name}, digest: in.digest.times(times), bytes: in.bytes * int64(times)}
}
