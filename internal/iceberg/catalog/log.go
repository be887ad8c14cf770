package catalog

import (
	"context"

	"github.com/apache/iceberg-go/table"
	"github.com/rs/zerolog"
)

// WithLog returns a catalog that logs its warnings, such as of a lock that it has broken. Without it they go to the logger in a call's context.
func WithLog(c Catalog, log zerolog.Logger) Catalog { return logging{c, log} }

type logging struct {
	Catalog
	log zerolog.Logger
}

func (c logging) Create(ctx context.Context, ref Ref, d Definition) (*Table, error) {
	return c.Catalog.Create(c.log.WithContext(ctx), ref, d)
}

func (c logging) Commit(ctx context.Context, base *Table, requirements []table.Requirement, updates []table.Update) (*Table, error) {
	return c.Catalog.Commit(c.log.WithContext(ctx), base, requirements, updates)
}
