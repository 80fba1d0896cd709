package bench

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed suites/*.toml
var suites embed.FS

// SuiteNames lists the built-in suites.
func SuiteNames() []string {
	entries, _ := fs.ReadDir(suites, "suites") // embedded
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".toml")
	}
	return names
}

// Suite returns the TOML text of a built-in suite.
func Suite(name string) ([]byte, error) { return suites.ReadFile("suites/" + name + ".toml") }
