package format

import (
	"cmp"
	"sync"

	"github.com/parquet-go/parquet-go/compress"
	"golang.org/x/sync/semaphore"

	"sluice/sinks/format/internal/columns"
)

const (
	trialSize  = BlockSize / 2  // the least bytes of rows in a trial
	trialEvery = 64 * BlockSize // the bytes of rows from one trial to the next
	// maxGathered bounds the rows that wait for a trial in all of a sink's schemas together.
	maxGathered = 32 * trialSize
)

// estimator learns how large spilled rows will be in a Parquet file, by
// encoding a few of them on trial now and then.
type estimator struct {
	room *semaphore.Weighted // of maxGathered; shared in the sink

	mu      sync.Mutex // also lets only one trial run
	skip    int        // bytes of rows until the next trial
	rows    []byte     // gathered for that trial
	spilled int        // their spilled size
	ratio   float64    // stored bytes per spilled byte; 0 before the first trial
	// bias is real over estimated size in the last large file. A trial is too
	// short to show all that dictionaries and long pages save.
	bias float64
}

// estimate is shown every block, and returns its stored size.
func (e *estimator) estimate(table *columns.Table, rows []byte, spilled int) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.skip > 0:
		e.skip -= len(rows)
	case len(e.rows)+len(rows) >= trialSize:
		stored, err := table.Measure(append(e.rows, rows...))
		if err != nil {
			return 0, err
		}
		ratio := float64(stored) / float64(e.spilled+spilled)
		e.ratio = (3*cmp.Or(e.ratio, ratio) + ratio) / 4
		e.room.Release(int64(len(e.rows)))
		e.skip, e.rows, e.spilled = trialEvery, nil, 0
	case e.room.TryAcquire(int64(len(rows))):
		e.rows, e.spilled = append(e.rows, rows...), e.spilled+spilled
	}
	return int(float64(spilled) * cmp.Or(e.ratio, 1) * cmp.Or(e.bias, 1)), nil
}

// estimateLarge returns the stored size of large rows. A trial would take several
// copies of them. They are mostly one value, so the codec tells enough from some pieces.
func estimateLarge(codec compress.Codec, rows []byte) (int, error) {
	const pieces, pieceSize = 4, 16 << 10
	var compressed []byte
	stored := 0
	for i := range pieces {
		var err error
		if compressed, err = codec.Encode(compressed[:0], rows[i*len(rows)/pieces:][:pieceSize]); err != nil {
			return 0, err
		}
		stored += len(compressed)
	}
	return int(float64(len(rows)) * float64(stored) / (pieces * pieceSize)), nil
}

// correct is told what a large file came to.
func (e *estimator) correct(spilled, stored int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.bias = float64(stored) / (float64(spilled) * cmp.Or(e.ratio, 1))
}
