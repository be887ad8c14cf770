// Package hangup catches SIGHUP for the verb run.
//
// It imports next to nothing, so Go initialises it before the large libraries,
// whose initialisers take most of the time between the start of the process and main.
package hangup

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// One place is enough: a reload that begins after a burst of signals answers them all.
var signals = make(chan os.Signal, 1)

// The command line is not parsed yet. Other verbs should still end with their terminal.
var _ = slices.Contains(os.Args, "run") && Catch() != nil

// Catch keeps SIGHUP from ending the process, from now until its exit, and returns where it arrives.
// The signal is caught and not ignored, since commands would inherit "ignored".
func Catch() <-chan os.Signal {
	signal.Notify(signals, syscall.SIGHUP)
	return signals
}
