package bridge

import (
	"context"
	"errors"
	"fmt"

	"sluice/bridge/config"
	"sluice/bridge/outputs"
	"sluice/internal/rows"
)

// checkRows says what a sink makes of its bodies, and whether its registry and its recorded schemas can be read.
func checkRows(ctx context.Context, sink outputs.FileSink, topics []string, offline bool) []config.Finding {
	if sink.Rows == nil {
		return nil
	}
	finding := func(level config.Level, message string) config.Finding {
		return config.Finding{Level: level, Subject: "sink " + sink.Name, Message: message}
	}
	findings := []config.Finding{finding(config.OK, sink.Rows.Describe())}
	if offline {
		return findings
	}
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	if err := checkSchemas(ctx, sink, topics); err != nil {
		findings = append(findings, finding(config.Fail, err.Error()))
	}
	if registry := sink.Rows.Registry(); registry != nil {
		defer registry.Close()
		if err := registry.Check(ctx); err != nil {
			return append(findings, finding(config.Fail, err.Error()))
		}
		findings = append(findings, finding(config.OK, "the schema registry answers"))
	}
	return findings
}

func checkSchemas(ctx context.Context, sink outputs.FileSink, topics []string) error {
	mapper := sink.Rows
	if sink.Iceberg != nil { // the tables have them, and are checked
		return nil
	} else if !mapper.PerTopic() {
		topics = []string{""}
	}
	for _, topic := range topics {
		if _, err := mapper.Schema(ctx, topic); err != nil && !errors.Is(err, rows.ErrNoSchema) {
			return fmt.Errorf("its recorded schema cannot be used: %w", err)
		}
	}
	return nil
}
