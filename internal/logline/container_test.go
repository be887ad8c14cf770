package logline

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/schema"
	"sluice/internal/value"
)

func withHeaders(body []byte, pairs ...string) *kgo.Record {
	r := &kgo.Record{Value: body, Timestamp: time.UnixMilli(5)}
	for i := 0; i < len(pairs); i += 2 {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: pairs[i], Value: []byte(pairs[i+1])})
	}
	return r
}

func TestAContainersEventBecomesARow(t *testing.T) {
	for name, c := range map[string]struct {
		record *kgo.Record
		want   map[string]any
	}{
		"a trace": {
			withHeaders([]byte("panic: \xff\n\tmain.go\r\n"), "pod", "old", "timestamp", "7", "namespace", "shop", "pod", "till-1", "container", "app", "stream", "stderr", "split", "last"),
			map[string]any{"time": time.UnixMilli(7).UTC(), "namespace": "shop", "pod": "till-1", "container": "app", "stream": "stderr", "message": "panic: \\xff\n\tmain.go\r\n", "split": "last"},
		},
		"an empty line without headers": {
			withHeaders([]byte{}),
			map[string]any{"time": time.UnixMilli(5).UTC(), "namespace": nil, "pod": nil, "container": nil, "stream": nil, "message": "", "split": nil},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var tree value.Tree
			if err := Container(&tree, c.record); err != nil {
				t.Fatal(err)
			}
			expectRow(t, &schema.RowEncoder{}, ContainerSchema, &tree, c.want)
		})
	}
	if err := Container(&value.Tree{}, withHeaders(nil, "timestamp", "noon")); err == nil || !strings.Contains(err.Error(), "timestamp header") {
		t.Errorf("an unreadable time gives %v", err)
	}
}
