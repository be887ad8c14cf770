//go:build !fullsize

package tables

import (
	"time"

	"sluice/sinks/sinktest"
)

// The sizes of `make test`.
const (
	filesPerHour = 1 // on each partition
	outage       = 4 * time.Second
	faultsAt     = sinktest.ChangingCalls
)
