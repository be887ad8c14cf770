package hdfsfs

import "io/fs"

// Seek implements io.Seeker, so that a file's footer is read without the rest.
func (r *reader) Seek(offset int64, whence int) (int64, error) {
	if r.session == nil {
		return 0, failed("seek", r.path, fs.ErrClosed)
	}
	at, err := r.file.Seek(offset, whence)
	return at, failed("seek", r.path, err)
}
