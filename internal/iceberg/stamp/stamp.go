// Package stamp is what a worker writes into the footer of each data file of an Iceberg table,
// and what the keeper needs beside the file's statistics to add it to that table.
package stamp

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Key is the stamp's key in the metadata of a Parquet footer.
const Key = "sluice.iceberg"

const version = 1

// Stamp says which table a file was written for, and which partition its rows are in.
type Stamp struct {
	Table string `json:"table"` // its UUID, since a table that is created again gives the field ids other meanings
	Spec  int    `json:"spec"`  // the id of the partition spec

	// Partition has a value for each field of the spec, in Iceberg's binary single-value serialization. Nil is null.
	Partition [][]byte `json:"partition"`
}

type document struct {
	Version int `json:"version"`
	Stamp
}

// Text returns the stamp as a footer holds it.
func (s Stamp) Text() string {
	text, _ := json.Marshal(document{version, s}) // it has nothing that JSON lacks
	return string(text)
}

// ErrLater means that a later sluice wrote a stamp.
var ErrLater = errors.New("a later sluice wrote it; upgrade this one")

// Parse undoes Text.
func Parse(text string) (Stamp, error) {
	var d document
	err := json.Unmarshal([]byte(text), &d)
	if d.Version > version {
		return Stamp{}, fmt.Errorf("its footer has version %d of %s: %w", d.Version, Key, ErrLater)
	}
	return d.Stamp, err
}
