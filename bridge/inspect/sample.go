package inspect

import (
	"io"
	"os"
	"path/filepath"

	"sluice/bridge/config"
)

// maxPiped is how much is read of a sample that is not a file.
const maxPiped = 64 << 20

// Sample is the input of a trial: a file, which keeps its own path, or what a pipe has given.
type Sample struct {
	path    string // absolute; empty for a pipe
	content []byte // of a pipe
	cut     bool   // the pipe had more
}

// OpenSample takes a file's name, or - for stdin. It reads anything but a regular file at once, up to a limit.
func OpenSample(name string, stdin io.Reader) (s Sample, err error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return s, config.UsageError(err.Error())
		}
		defer file.Close()
		switch info, err := file.Stat(); {
		case err != nil:
			return s, err
		case info.IsDir():
			return s, config.UsageError(name + " is a directory; name one file in it")
		case info.Mode().IsRegular():
			s.path, err = filepath.Abs(name)
			return s, err
		}
		stdin = file
	}
	s.content, err = io.ReadAll(io.LimitReader(stdin, maxPiped+1))
	s.cut = len(s.content) > maxPiped
	return s, err
}

// onDisk returns the path of a file with the sample, which for a pipe lasts until remove is called.
func (s Sample) onDisk() (path string, remove func(), err error) {
	if s.path != "" {
		return s.path, func() {}, nil
	}
	dir, err := os.MkdirTemp("", "sluice-try-")
	if err != nil {
		return "", nil, err
	}
	path, remove = filepath.Join(dir, "stdin"), func() { _ = os.RemoveAll(dir) }
	if err = os.WriteFile(path, s.content, 0o600); err != nil {
		remove()
	}
	return path, remove, err
}
