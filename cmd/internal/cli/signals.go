package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/rs/zerolog"
)

const (
	// abortGrace is how long an aborted agent may take to log what it had not yet delivered.
	abortGrace = time.Second

	// stopOvertime is how long past its time to stop work is waited for.
	stopOvertime = 5 * abortGrace
)

var errForced = errors.New("left at once on a second signal; what was not committed stays in the files or in Kafka")

// abortOnCrash makes a panic in any goroutine, a fatal error of the runtime and
// SIGQUIT end the process with SIGABRT. The runtime's usual exit code for them
// is 2, which to a service manager means a wrong configuration: not worth a restart.
func abortOnCrash() { debug.SetTraceback("crash") }

// UntilSignal runs work. The first SIGTERM or SIGINT ends stop, and the second
// ends abort. Work that outlasts its time to stop, say on a blocked standard
// output, is left behind.
func UntilSignal(log zerolog.Logger, timeToStop time.Duration, work func(stop, abort context.Context) error) error {
	return untilSignal(func() (zerolog.Logger, time.Duration) { return log, timeToStop }, work)
}

// untilSignal is UntilSignal for work whose log and time to stop may change while it runs.
func untilSignal(current func() (zerolog.Logger, time.Duration), work func(stop, abort context.Context) error) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	defer signal.Stop(signals)
	abort, endAbort := context.WithCancel(context.Background())
	defer endAbort()
	stop, endStop := context.WithCancel(abort)
	defer endStop()
	done := make(chan error, 1)
	go func() { done <- work(stop, abort) }()

	select {
	case err := <-done:
		return err
	case <-signals:
	}
	log, timeToStop := current()
	log.Info().Msg("stopping; a second signal leaves at once")
	endStop()
	select {
	case err := <-done:
		return err
	case <-time.After(timeToStop + stopOvertime):
		return stopTimeoutError(timeToStop)
	case <-signals:
	}
	endAbort()
	select {
	case err := <-done:
		return errors.Join(errForced, err)
	case <-time.After(abortGrace):
		return errForced
	}
}

func stopTimeoutError(timeToStop time.Duration) error {
	return fmt.Errorf("did not stop within %s; what was not committed stays in the files or in Kafka", timeToStop)
}
