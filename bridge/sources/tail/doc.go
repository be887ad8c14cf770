// Package tail follows log files through rotation, and sends each line exactly once.
//
// It works with three things:
//
//   - A file is an inode on this machine.
//   - A position says how far some content has been sent. It is stored in Kafka, and knows the
//     content by two hashes: of its first bytes (the head), and of the bytes before the offset.
//     When rotation copies or compresses the content, the position moves to the new file.
//   - A log is the files that have had one name, its live name, oldest first.
//
// A position is attached while its file is known, and detached from the moment that the file
// vanishes or is rewritten. After a start, all positions are detached.
//
// Each scan lists the globs (globs.go), searches nearby for files that have moved (search.go),
// and matches files with detached positions (identify.go). A file that matches none, and is no
// copy (copies.go), gets a new position. A position that matches no file is reported (missing.go).
// Between scans the files take turns at filling batches (turns.go). The lines of containers
// are joined across turns and files (containers.go).
package tail
