package rows

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/internal/value"
)

func TestATimeDoesNotDependOnTheOneBefore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([]struct{ layout, text string }{
			{"", "2024-03-05T07:08:0%d.%sZ"}, {"", "2024-03-05 07:08:0%d,%s +01:00"}, {"", "170962248%d.%s"}, {"unix_ms", "170962248%d123.%s"},
			{"%d/%b/%Y:%H:%M:%S.%f %z", "05/Mar/2024:07:08:0%d.%s -0130"}, {"%Y-%m-%d %H:%M.%S", "2024-03-05 07:0%d.%s"},
		}).Draw(t, "kind")
		field := &TimeField{Name: "at", Zone: time.UTC}
		if kind.layout != "" {
			field.Layout = mustLayout(kind.layout)
		}
		var reader timeReader
		fraction := rapid.StringMatching(fmt.Sprintf(`[012]{%d}[0123Z]?`, rapid.SampledFrom([]int{1, 2, 8, 9}).Draw(t, "digits")))
		for range 20 {
			n := &value.Node{Kind: value.String, Text: fmt.Sprintf(kind.text, rapid.IntRange(0, 1).Draw(t, "second"), fraction.Draw(t, "fraction"))}
			want, valid := field.parse(n.Text, time.Time{})
			if got, ok := reader.timeOf(field, n, time.Time{}); ok != valid || ok && !got.Equal(want) {
				t.Fatalf("%s is %v, %v, and should be %v, %v", n.Text, got, ok, want, valid)
			}
		}
	})
}
