package local

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnEarlierCommitNeedsHistoryAndSaysHowToGetIt(t *testing.T) {
	home, full, shallow := t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", home)
	git := func(dir string, args ...string) string {
		t.Helper()
		output, err := Output(exec.Command("git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...))
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimSpace(output)
	}
	git(full, "init")
	for _, text := range []string{"earlier", "later"} {
		if err := os.WriteFile(filepath.Join(full, "file"), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		git(full, "add", "file")
		git(full, "commit", "-m", text)
	}
	earlier := git(full, "rev-parse", "HEAD~")
	git(shallow, "clone", "--depth", "1", "file://"+full, ".")

	if _, err := SourceAt(shallow, earlier); !errors.Is(err, ErrNoHistory) || !strings.Contains(err.Error(), "git fetch --unshallow") {
		t.Fatalf("a shallow clone gave %v", err)
	}
	git(shallow, "fetch", "--unshallow")
	source, err := SourceAt(shallow, earlier)
	if err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(filepath.Join(source, "file")); string(text) != "earlier" {
		t.Errorf("the file holds %q: %v", text, err)
	}
}
