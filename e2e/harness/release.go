package harness

import (
	"errors"
	"testing"

	"sluice/deployments/local"
)

// ReleaseCommit is the release that every later build stays compatible with.
const ReleaseCommit = "6d092c8cce7688b4f528f4f3522769f4623b0d50"

// ReleaseBinary returns the path of the release's sluice, built from this
// repository's history. Pass it to NewSluice or RunBinary.
func ReleaseBinary(t testing.TB) string {
	t.Helper()
	return fromHistory(t, local.BinaryAt)
}

// ReleaseSource returns a folder with the release's files, which the test must not change.
func ReleaseSource(t testing.TB) string {
	t.Helper()
	return fromHistory(t, local.SourceAt)
}

func fromHistory(t testing.TB, get func(repository, commit string) (string, error)) string {
	t.Helper()
	path, err := get(Root(t), ReleaseCommit)
	if errors.Is(err, local.ErrNoHistory) {
		Skip(t, "this test runs the release: %v", err)
	}
	Must(t, err)
	return path
}
