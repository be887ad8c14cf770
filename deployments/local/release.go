package local

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// ErrNoHistory means that the repository cannot give an earlier commit.
var ErrNoHistory = errors.New("it needs a clone with its history; in a shallow one, run `git fetch --unshallow`")

// SourceAt returns a folder in the cache with the repository's files as they
// were at a commit, which is given by its full hash. Callers must not change it.
func SourceAt(repository, commit string) (string, error) {
	return cached("source", []byte(commit), func(dir string) error {
		if _, err := Output(exec.Command("git", "-C", repository, "cat-file", "-e", commit+"^{commit}")); err != nil {
			return fmt.Errorf("commit %s is not in %s: %w (%w)", commit, repository, ErrNoHistory, err)
		}
		archive := filepath.Join(dir, "source.tar")
		if _, err := Output(exec.Command("git", "-C", repository, "archive", "--output", archive, commit)); err != nil {
			return err
		}
		if _, err := Output(exec.Command("tar", "-x", "-f", archive, "-C", dir)); err != nil {
			return err
		}
		return os.Remove(archive)
	})
}

// BinaryAt returns sluice as it was at a commit. It is built once, into the cache.
func BinaryAt(repository, commit string) (string, error) {
	source, err := SourceAt(repository, commit)
	if err != nil {
		return "", err
	}
	dir, err := cached("binary", []byte(commit+runtime.GOOS+runtime.GOARCH), func(dir string) error {
		return Build(source, dir)
	})
	return filepath.Join(dir, "sluice"), err
}

// Build compiles the sluice of a source folder into another folder.
func Build(source, dir string) error {
	_, err := Output(exec.Command("go", "build", "-C", source, "-buildvcs=false", "-o", dir, "./cmd/sluice"))
	return err
}
