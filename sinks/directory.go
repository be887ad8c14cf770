package sinks

// DirectoryError is a destination's refusal of one data directory. Its other directories may work.
type DirectoryError struct {
	URL string
	Err error
}

func (e *DirectoryError) Error() string { return e.Err.Error() }
func (e *DirectoryError) Unwrap() error { return e.Err }
