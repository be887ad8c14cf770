package sinks

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/schema"
)

// Preview is what a sink would make of a record.
type Preview struct {
	Dead error // the reason of its dead letter; with it, the rest is empty

	Time      time.Time    // the event's; zero if it has no valid one, and the sink needs none
	Directory string       // a URL
	Stored    []byte       // as the format appends it to a file's rows
	Columns   *schema.Type // of Stored, where the sink's mapper has encoded that as a row of Avro
}

// Previewer takes the first of some records the way that a transaction would, and stores nothing. It may look
// ahead at the others, as a growing schema does. Its error means that it cannot tell. It is for one goroutine.
type Previewer func(ctx context.Context, records []*kgo.Record) (Preview, error)
