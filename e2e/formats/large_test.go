package formats_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
	"sluice/sinks/format"
)

const (
	smallLimit   = 64 << 20
	largeBacklog = 160 << 20 // more than twice that limit
)

// largeRecords is a topic of bodies that hardly compress: JSON, or bytes that are not text.
type largeRecords struct {
	topic     string
	checksums []uint32 // of the bodies, sorted
}

func produceLargeRecords(t *testing.T, kafka *harness.Kafka, size int, isText bool) largeRecords {
	t.Helper()
	const partitions = 8
	l := largeRecords{topic: harness.Name(t)}
	kafka.CreateTopic(t, l.topic, partitions, map[string]*string{"max.message.bytes": new(fmt.Sprint(2 * size))})
	producer, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(kafka.Seeds(), ",")...), kgo.DefaultProduceTopic(l.topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(int32(2*size)))
	harness.Must(t, err)
	defer producer.Close()
	text := base64.StdEncoding.EncodeToString(noise(1, size*3/4))
	for i := range largeBacklog / size {
		body := fmt.Appendf(nil, `{"body":"%s%s"}`, text[i*7:], text[:i*7])
		if !isText {
			body = noise(uint64(i), size)
		}
		l.checksums = append(l.checksums, crc32.ChecksumIEEE(body))
		harness.Must(t, producer.ProduceSync(harness.Context(t), &kgo.Record{Partition: int32(i) % partitions, Value: body}).FirstErr())
	}
	slices.Sort(l.checksums)
	return l
}

// storeWithinTwiceTheLimit stores the topic as each kind, such as parquet-zstd or avro-none-typed.
// Files roll early, so that one transaction is uploaded while the next fills.
func (l largeRecords) storeWithinTwiceTheLimit(t *testing.T, kafka *harness.Kafka, kinds ...string) {
	schema := schemaFile(t, `{"name":"body","type":["null","string"]}`)
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			words, root := strings.Split(kind, "-"), t.TempDir()
			settings, typed := []string{"FORMAT", words[0], "CODEC", words[1], "ROLL_SIZE", "24MiB"}, len(words) > 2
			if typed {
				settings = append(settings, "SCHEMA", schema)
			}
			peak, _ := drain(t, kafka.Env().With(sink(strings.Join(words, ""), l.topic, root, settings...)), smallLimit, 2*harness.Patience)
			if peak >= 2*smallLimit {
				t.Errorf("%d MiB resident under a limit of %d MiB", peak>>20, smallLimit>>20)
			}
			l.expectStored(t, root, typed)
		})
	}
}

// expectStored counts the records below root and, in Parquet, compares their bodies.
func (l largeRecords) expectStored(t *testing.T, root string, typed bool) {
	t.Helper()
	files, err := filepath.Glob(root + "/[^_]*")
	harness.Must(t, err)
	var records int64
	var checksums []uint32
	for _, file := range files {
		data, err := os.ReadFile(file)
		harness.Must(t, err)
		n, _, err := format.Count(file, int64(len(data)), bytes.NewReader(data))
		harness.Must(t, err)
		if records += n; filepath.Ext(file) != ".parquet" {
			continue
		}
		rows, err := parquet.Read[struct {
			Body   string `parquet:"body,optional"`
			Base64 string `parquet:"body_base64,optional"`
		}](bytes.NewReader(data), int64(len(data)))
		harness.Must(t, err)
		for _, row := range rows {
			if typed {
				row.Body = `{"body":"` + row.Body + `"}`
			}
			binary, err := base64.StdEncoding.DecodeString(row.Base64)
			harness.Must(t, err)
			checksums = append(checksums, crc32.ChecksumIEEE(append(binary, row.Body...)))
		}
	}
	if slices.Sort(checksums); records != int64(len(l.checksums)) || checksums != nil && !slices.Equal(checksums, l.checksums) {
		t.Errorf("%d records are stored, and they are not the %d that were sent", records, len(l.checksums))
	}
}

func TestLargeRecordsStayWithinTwiceTheMemoryLimit(t *testing.T) {
	kafka := harness.SharedKafka(t)
	t.Parallel()
	t.Run("900KB", func(t *testing.T) {
		produceLargeRecords(t, kafka, 900_000, true).storeWithinTwiceTheLimit(t, kafka, "parquet-none")
	})
	t.Run("10MB", func(t *testing.T) {
		produceLargeRecords(t, kafka, 10_000_000, true).storeWithinTwiceTheLimit(t, kafka, "parquet-none", "parquet-snappy-typed", "sequence-lz4")
	})
	t.Run("10MB of bytes", func(t *testing.T) {
		produceLargeRecords(t, kafka, 10_000_000, false).storeWithinTwiceTheLimit(t, kafka, "parquet-zstd")
	})
}
