// Package testhook lets the gate direct a test binary, and read its exact counters.
//
// go test prints whole allocations per operation, and runs every benchmark for the same
// duration or count. So the binary is built with go build -overlay, which adds the
// *.go.txt files of this directory to package testing, and calls them from a few lines
// of its benchmark.go. Neither GOROOT nor the user's code is modified.
package testhook

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

var (
	//go:embed protocol.go
	protocolSource string
	//go:embed hook.go.txt
	hookSource string
	//go:embed loop.go.txt
	loopSource string
	//go:embed profile.go.txt
	profileSource string
	//go:embed linux.go.txt
	linuxSource string
	//go:embed other.go.txt
	otherSource string
)

// A patch replaces each occurrence of a text in benchmark.go. It keeps the line numbers.
type patch struct {
	text, replacement string
	expectedCount     int
}

var patches = []patch{
	{"if sub.run1() {\n\t\tsub.run()\n\t}", "hookRunBenchmark(sub)\n\n", 1},
	{"b.startBytes = memStats.TotalAlloc\n", "b.startBytes = memStats.TotalAlloc; hookStartTimer(b)\n", 2},
	{"b.netBytes += memStats.TotalAlloc - b.startBytes\n", "b.netBytes += memStats.TotalAlloc - b.startBytes; hookStopTimer(b)\n", 1},
	{"b.netBytes = 0\n", "b.netBytes = 0; hookResetTimer(b)\n", 1},
}

// loopPatch swaps one call for another, so that B.Loop is still inlined.
var loopPatch = patch{"return b.loopSlowPath()\n", "return hookLoop(b)\n", 1}

// WriteOverlay writes the hook's files for the toolchain at goRoot to directory.
// It returns the path of each, by its path in goRoot.
func WriteOverlay(goRoot, directory string) (map[string]string, error) {
	packageDirectory := filepath.Join(goRoot, "src", "testing")
	original, err := os.ReadFile(filepath.Join(packageDirectory, "benchmark.go"))
	if err != nil {
		return nil, err
	}
	sources := map[string]string{
		"benchmark.go":     strings.ReplaceAll(string(original), "\r\n", "\n"),
		"hook.go":          hookSource,
		"hook_profile.go":  profileSource,
		"hook_protocol.go": strings.Replace(protocolSource, "package testhook", "package testing", 1),
		"hook_system.go":   otherSource,
	}
	if runtime.GOOS == "linux" {
		sources["hook_system.go"] = linuxSource
	}
	required := patches
	if strings.Contains(sources["benchmark.go"], "b.loop.done") { // otherwise each run is a call of the benchmark
		sources["hook_loop.go"], required = loopSource, append([]patch{loopPatch}, patches...)
	}
	for _, p := range required {
		if count := strings.Count(sources["benchmark.go"], p.text); count != p.expectedCount {
			return nil, fmt.Errorf("the toolchain in %s needs a newer poolbench: its testing package has %q %d times, expected %d", goRoot, p.text, count, p.expectedCount)
		}
		sources["benchmark.go"] = strings.ReplaceAll(sources["benchmark.go"], p.text, p.replacement)
	}
	paths := map[string]string{}
	for name, source := range sources {
		path := filepath.Join(directory, name)
		if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
			return nil, err
		}
		paths[filepath.Join(packageDirectory, name)] = path
	}
	return paths, nil
}
