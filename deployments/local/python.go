package local

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Python returns the interpreter of a virtual environment that has the packages of a requirements.txt.
// pip installs them the first time that this user needs that exact list.
func Python(requirements []byte) (string, error) {
	version, err := Output(exec.Command("python3", "--version"))
	if err != nil {
		return "", err
	}
	dir, err := cached("python", append([]byte(version), requirements...), func(dir string) error {
		if _, err := Output(exec.Command("python3", "-m", "venv", dir)); err != nil {
			return fmt.Errorf("make a virtual environment (Debian and Ubuntu: apt-get install python3-venv): %w", err)
		}
		file := filepath.Join(dir, "requirements.txt")
		if err := os.WriteFile(file, requirements, 0o644); err != nil {
			return err
		}
		_, err := Output(exec.Command(filepath.Join(dir, "bin", "python"), "-m", "pip", "install", "--quiet", "-r", file))
		return err
	})
	return filepath.Join(dir, "bin", "python"), err
}
