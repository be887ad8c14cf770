package tail

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/bridge/sources"
	"sluice/bridge/sources/internal/commit"
	. "sluice/bridge/sources/internal/filetest"
	"sluice/offsets/positions"
)

// BenchmarkRead takes lines of 200 bytes from a file to the records of a batch. Kafka's client has no part in it.
func BenchmarkRead(b *testing.B) {
	const count, container, presets = 100_000, "FORMAT=container", "MULTILINE_PRESETS=java,python,go"
	plain := func(_ time.Time, _, _, text string) string { return text + "\n" }
	for _, c := range []struct {
		name      string
		line      func(at time.Time, stream, tag, text string) string
		variables []string
	}{
		{"plain", plain, nil},
		{"plain with presets", plain, []string{presets}},
		{"CRI", criLine, []string{container}},
		{"CRI with presets", criLine, []string{container, presets}},
		{"Docker", dockerLine, []string{container}},
	} {
		b.Run(c.name, func(b *testing.B) {
			var text strings.Builder
			for i := range count {
				text.WriteString(c.line(noon.Add(time.Duration(i)*1001*time.Microsecond), "stdout", "F", fmt.Sprintf("%-199d.", i)))
			}
			path, settings := filepath.Join(b.TempDir(), podLog), &Settings{}
			Append(b, path, text.String())
			agent := NewAgent(b, settings, nil, append(c.variables, "PATHS="+path)...)
			agent.Once = true
			fo := newFollower(settings, agent.Runtime)
			defer fo.closeAll()
			batch := commit.NewBatch(sources.NewRouter(agent.Runtime, &settings.Common), 0, fo.reader.Space())
			b.ReportAllocs()
			for b.Loop() {
				fo.Resume(positions.State{}, time.Now())
				events := 0
				for more := true; more; {
					batch.Reset(1)
					more = fo.Fill(batch, time.Now())
					records, _ := batch.Contents()
					events += len(records)
				}
				if events != count {
					b.Fatalf("%d lines became %d events", count, events)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/line")
		})
	}
}
