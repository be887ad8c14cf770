package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestReadingAgainFollowsFilesAndKeepsWhatCannotChange(t *testing.T) {
	t.Setenv("SLUICE_INHERITED", "process")
	t.Setenv("NO_PROXY", "") // for the end of the test
	must(t, os.Unsetenv("NO_PROXY"))
	pipe, writer, err := os.Pipe()
	must(t, err)
	defer pipe.Close()
	fmt.Fprintln(writer, "SLUICE_PIPED=pipe\nSLUICE_REMOVED_LATER=pipe")
	must(t, writer.Close())
	file := filepath.Join(t.TempDir(), "env")
	must(t, os.WriteFile(file, []byte("SLUICE_EDITED=1\nSLUICE_REMOVED=1\nSLUICE_REMOVED_LATER=1\nSLUICE_INHERITED=1\n"), 0o600))
	first, err := readVariables([]string{fmt.Sprint("/dev/fd/", pipe.Fd()), file})
	must(t, err)

	must(t, os.WriteFile(file, []byte("\ufeffSLUICE_EDITED=2\r\nSLUICE_INHERITED=hidden\r\nNO_PROXY=hidden\r\n"), 0o600))
	second, err := first.readAgain()
	must(t, err)
	for key, want := range map[string]string{"EDITED": "1 2", "REMOVED": "1 ", "REMOVED_LATER": "1 pipe", "PIPED": "pipe pipe", "INHERITED": "process process"} {
		if got := first.merged()["SLUICE_"+key] + " " + second.merged()["SLUICE_"+key]; got != want {
			t.Errorf("%s before and after: %q, want %q", key, got, want)
		}
	}
	warnings := second.ineffectiveEdits(first)
	if len(warnings) != 3 || strings.Contains(fmt.Sprint(warnings), "hidden") {
		t.Fatalf("%q", warnings)
	}
	for i, want := range []string{"--env-file /dev/fd/", "SLUICE_INHERITED has changed", "NO_PROXY has changed"} {
		if !strings.HasPrefix(warnings[i], want) {
			t.Errorf("%q should begin with %q", warnings[i], want)
		}
	}

	must(t, os.Remove(file))
	if _, err := second.readAgain(); err == nil || !strings.Contains(err.Error(), file+": no such file") {
		t.Errorf("a deleted file gave %v", err)
	}
	must(t, syscall.Mkfifo(file, 0o600))
	if _, err := second.readAgain(); err == nil || !strings.Contains(err.Error(), "no longer a regular file") {
		t.Errorf("a pipe in the file's place gave %v", err)
	}
}
