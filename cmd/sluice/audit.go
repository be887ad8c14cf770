package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"sluice/bridge"
	"sluice/bridge/audit"
	"sluice/bridge/config"
	"sluice/cmd/internal/cli"
)

// withOperatorAgent is an action for a verb that runs no source and no sink, so Kafka's variables may be all that it has.
// A signal ends its context.
func withOperatorAgent(do func(context.Context, cli.Console, *bridge.Agent) error) cli.Action {
	return func(c cli.Console, _ []string) error {
		agent, err := bridge.LoadWith(bridge.LoadOptions{Env: c.Env, Log: c.Logger(), Stdout: io.Discard, AllowEmpty: true})
		if err != nil {
			return err
		}
		defer agent.Close()
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
		defer stop()
		context.AfterFunc(ctx, stop) // a second signal kills
		return do(ctx, c, agent)
	}
}

// withAuditor is an action on the sink that a flag names, or on all.
func withAuditor(sink *string, do func(context.Context, cli.Console, *audit.Auditor) error) cli.Action {
	return withOperatorAgent(func(ctx context.Context, c cli.Console, agent *bridge.Agent) error {
		auditor, err := agent.Auditor(*sink)
		if err != nil {
			return err
		}
		defer auditor.Close()
		return do(ctx, c, auditor)
	})
}

// printOutcome prints the rows that a verb has done, as JSON or as a table, and returns its failure too.
// A verb that failed before its first row prints nothing.
func printOutcome[T any](w io.Writer, rows []T, failure error, asJSON bool, printTable func() error) error {
	switch {
	case failure != nil && len(rows) == 0:
		return failure
	case asJSON:
		return errors.Join(failure, cli.PrintJSON(w, rows))
	}
	return errors.Join(failure, printTable())
}

func printDocument[T audit.Report | audit.Status](w io.Writer, document T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

// parseTime reads a time on the command line. One without a zone is in UTC, and a duration is so long ago.
func parseTime(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if ago, err := time.ParseDuration(strings.ToLower(text)); err == nil && ago > 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is neither a time, such as 2026-03-05T14:00:00Z or 2026-03-05, nor a duration ago, such as 24h", text)
}

// timeFlag sets a time.
func timeFlag(t *time.Time) func(string) error {
	return func(text string) (err error) {
		*t, err = parseTime(text, time.Now())
		return err
	}
}

// checkWindow refuses a --since and an --until with no time between them.
func checkWindow(since, until time.Time) error {
	if !until.IsZero() && !since.Before(until) {
		return config.UsageError("--since must be before --until")
	}
	return nil
}
