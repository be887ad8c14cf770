package bridge

import (
	"context"

	"sluice/bridge/audit"
	"sluice/bridge/outputs"
	"sluice/bridge/reset"
	"sluice/bridge/retire"
	"sluice/bridge/roster"
)

// Auditor returns an auditor of every sink and group, or of the one that is named.
func (a *Agent) Auditor(name string) (*audit.Auditor, error) {
	return audit.New(a.kafka, a.Log, a.outputs, name)
}

// ResetOffsets moves the position of the sink or group that is named, or of the only one.
func (a *Agent) ResetOffsets(ctx context.Context, name string, opts reset.Options) ([]reset.Move, error) {
	chosen, err := outputs.Named(a.outputs, name)
	if err != nil {
		return nil, err
	}
	return reset.Run(ctx, a.kafka, a.Log, chosen, opts)
}

// RetireSources says that sources are gone for good.
func (a *Agent) RetireSources(ctx context.Context, opts retire.Options) ([]roster.Entry, error) {
	return retire.Run(ctx, a.kafka, a.Log, a.outputs, opts)
}
