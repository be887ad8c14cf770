package catalog

// MetadataDir returns the URL of the directory of the table's metadata and manifests.
func (t *Table) MetadataDir() string { return metadataDir(t) }
