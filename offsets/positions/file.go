package positions

import (
	"encoding/json"
	"errors"
)

// File is how far a source has read one file. Offsets and sizes of a gzip file count its content.
type File struct {
	Path     string `json:"path"`             // the last known name, only a hint
	Origin   string `json:"origin,omitempty"` // the name it was written under, where that differs
	Target   string `json:"target,omitempty"` // where that name led, if it is a link or lies behind one
	Inode    uint64 `json:"inode,string"`     // 0 once the inode is known to hold the file no more
	Modified int64  `json:"modified,string"`  // nanoseconds since 1970
	Serial   int64  `json:"serial"`           // orders the files of one source
	Offset   int64  `json:"offset"`           // the first byte not yet sent
	Size     int64  `json:"size"`             // the most that the file was seen to hold
	// Generation tells the file from a later one with its inode number. It is 0 where that is not known.
	Generation uint32 `json:"generation,omitempty"`
	// Head is the XXH64 hash of the first HeadSize bytes, and Tail that of the
	// bytes just before Offset. Each covers at most Window bytes.
	Head     uint64 `json:"head,string"`
	HeadSize int    `json:"head_size"`
	Tail     uint64 `json:"tail,string"`
	Split    bool   `json:"split,omitempty"`       // Offset is inside an event whose first part has been sent
	Done     bool   `json:"done,omitempty"`        // the file was complete, and all of it has been sent
	Gone     int64  `json:"gone,string,omitempty"` // since when the file is known to be gone, in nanoseconds since 1970

	// In a container's log, Offset is how far the file has been read, and Open is what of that has not been sent.
	Open Open `json:"-"`
	// With Split, these are the stream and the time, in milliseconds since 1970, of the line that Offset is in.
	SplitStream string `json:"split_stream,omitempty"`
	SplitTime   int64  `json:"split_time,omitempty"`
}

// Window is the most bytes that each of a File's hashes covers.
const Window = 1024

// UnmarshalJSON refuses a position that fits no file.
func (f *File) UnmarshalJSON(data []byte) error {
	stored := storedFile{fileFields: fileFields(*f)}
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*f = stored.file()
	validOpen := f.Open.From >= 0 && f.Open.Streams[0].valid() && f.Open.Streams[1].valid()
	if f.Offset < 0 || f.Size < 0 || f.HeadSize < 0 || f.HeadSize > Window || !validOpen {
		return errors.New("its offset, size, head_size or open is out of range; delete the record with a tombstone, and its file is sent again")
	}
	return nil
}
