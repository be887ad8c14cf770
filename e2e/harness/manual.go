package harness

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// Page is what a page of the manual gives its reader to run.
type Page struct {
	Configurations []Env
	Queries        []string
}

// ReadPage reads a page, by its path in the repository. The replacements are pairs of a text in it and the test's own.
func ReadPage(t testing.TB, path string, replacements ...string) (page Page) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(t), path))
	Must(t, err)
	for _, block := range codeBlock.FindAllStringSubmatch(strings.NewReplacer(replacements...).Replace(string(text)), -1) {
		switch language, code := block[1], block[2]; {
		case language == "sql":
			page.Queries = append(page.Queries, strings.TrimSuffix(strings.TrimSpace(code), ";"))
		case language == "sh" && strings.HasPrefix(code, "SLUICE_"):
			env := Env{}
			for line := range strings.Lines(code) {
				name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
				env[name] = value
			}
			page.Configurations = append(page.Configurations, env)
		}
	}
	return page
}
