package catalogtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/fileio"
	"sluice/sinks/rootdir"
)

// RequireRewriteKeeps makes some metadata a local table's first version, commits a property,
// and checks that the next version still has each of its values. It returns that version.
func RequireRewriteKeeps(t *testing.T, root *rootdir.Dir, ref catalog.Ref, metadata []byte) *catalog.Table {
	t.Helper()
	if err := fileio.Write(t.Context(), root.FS(), root.URL(ref.Dir+"/metadata/v1.metadata.json"), metadata); err != nil {
		t.Fatal(err)
	}
	c, must := catalog.NewLocal(root), Must(t)
	next := must(c.Commit(t.Context(), must(c.Load(t.Context(), ref)), nil, Set("rewritten", "yes")))
	rewritten, err := fileio.Read(t.Context(), root.FS(), next.MetadataFile)
	if err != nil {
		t.Fatal(err)
	}
	have := leaves(t, rewritten)
	for path, want := range leaves(t, metadata) {
		if have[path] != want && path != "/last-updated-ms" {
			t.Errorf("%s was %s, and is now %q", path, want, have[path])
		}
	}
	for path, value := range have {
		if value == "null" {
			t.Errorf("%s is null, which Java may refuse", path)
		}
	}
	return next
}

// leaves returns the plain values in some JSON by their paths.
func leaves(t *testing.T, text []byte) map[string]string {
	found := map[string]string{}
	var walk func(path string, value json.RawMessage)
	walk = func(path string, value json.RawMessage) {
		var (
			object map[string]json.RawMessage
			list   []json.RawMessage
		)
		if string(value) == "null" || json.Unmarshal(value, &object) != nil && json.Unmarshal(value, &list) != nil {
			found[path] = strings.TrimSpace(string(value))
		}
		for key, member := range object {
			walk(path+"/"+key, member)
		}
		for i, item := range list {
			walk(fmt.Sprint(path, "/", i), item)
		}
	}
	if walk("", bytes.TrimSpace(text)); len(found) < 2 {
		t.Fatalf("%.100q is no metadata", text)
	}
	return found
}
