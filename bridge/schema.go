package bridge

import (
	"context"

	"sluice/bridge/schemas"
)

// Schema returns a sink's schema, or one that is inferred, as Avro or as a table definition.
func (a *Agent) Schema(ctx context.Context, opts schemas.Options) (string, error) {
	return schemas.Run(ctx, a.kafka, a.Log, a.outputs, opts)
}
