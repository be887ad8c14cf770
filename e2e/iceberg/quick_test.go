//go:build !iceberg

package iceberg_test

// Without the build tag, iceberg-go is the only reader.

func (*flow) requireRowsInEngines() {}

func closeEngines() {}
