package cli

import (
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/rs/zerolog"
)

// abortOnCrash makes a panic in any goroutine, a fatal error of the runtime and
// SIGQUIT end the process with SIGABRT. The runtime's usual exit code for them
// is 2, which to a service manager means a wrong configuration: not worth a restart.
func abortOnCrash() { debug.SetTraceback("crash") }

// catchHangups keeps SIGHUP from ending the process, from now until its exit.
// The signal is caught and not ignored, since commands would inherit "ignored".
func catchHangups() <-chan os.Signal {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	return hangups
}

// explainHangups answers each SIGHUP in the log, as its sender probably expects a reload.
func explainHangups(log zerolog.Logger, hangups <-chan os.Signal, done <-chan struct{}) {
	for {
		select {
		case <-hangups:
			log.Warn().Msg("SIGHUP changes nothing: restart sluice to apply new settings, or send SIGTERM to stop it")
		case <-done:
			return
		}
	}
}
