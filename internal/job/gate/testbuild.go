package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"go/build"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/units"
)

// A module is a directory in which the go command runs, with the patterns that it is given there.
type module struct {
	relativeDir string // relative to the repository root
	patterns    []string
	isNested    bool     // only a wildcard selects it, which go test would not do
	sides       [2]*side // each with the module's own toolchain; nil if the base lacks the module
}

// findModules assigns each pattern to the module that contains it, and a wildcard also to those below it.
func (src *goTestSource) findModules() {
	s := src.sides[head]
	add := func(dir, pattern string, isNested bool) {
		relativeDir, _ := getRelativePath(s.Top, dir)
		i := slices.IndexFunc(src.modules, func(m *module) bool { return m.relativeDir == relativeDir })
		if i < 0 {
			i, src.modules = len(src.modules), append(src.modules, &module{relativeDir: relativeDir, isNested: true})
		}
		m := src.modules[i]
		m.patterns, m.isNested = append(m.patterns, pattern), m.isNested && isNested
	}
	for _, pattern := range src.Packages {
		dir, isRecursive := strings.CutSuffix(filepath.ToSlash(s.mapPattern(pattern)), "/...")
		if build.IsLocalImport(dir) {
			dir = filepath.Join(s.Dir, dir)
		}
		if _, inside := getRelativePath(s.Top, dir); !inside || strings.Contains(dir, "...") {
			add(s.Dir, pattern, false)
			continue
		}
		dir = filepath.Clean(dir)
		var nestedDirs []string
		if isRecursive {
			nestedDirs = src.listNestedModules(dir)
		}
		if owner := findModuleDir(s.Top, dir); owner != "" {
			relative, _ := getRelativePath(owner, dir)
			if isRecursive {
				relative += "/..."
			}
			add(owner, "./"+filepath.ToSlash(relative), false)
		} else if nestedDirs == nil {
			add(s.Dir, pattern, false) // the go command says what is wrong
		}
		for _, nested := range nestedDirs {
			add(nested, "./...", true)
		}
	}
}

// listNestedModules returns the directories below root of the head's modules that have benchmarks.
// It leaves out what git ignores, and the directories that ./... does.
func (src *goTestSource) listNestedModules(root string) (dirs []string) {
	top := src.sides[head].Top
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return nil // go list reports an unreadable directory
		}
		name := entry.Name()
		if entry.IsDir() && (name == "testdata" || name == "vendor" || name[0] == '.' || name[0] == '_' || slices.Contains(src.ignoredPaths, path[len(top)+1:])) {
			return fs.SkipDir
		}
		if strings.HasSuffix(name, "_test.go") {
			if dir := findModuleDir(top, filepath.Dir(path)); len(dir) > len(root) && !slices.Contains(dirs, dir) && declaresBenchmark(path) {
				dirs = append(dirs, dir)
			}
		}
		return nil
	})
	return dirs
}

func declaresBenchmark(path string) bool {
	text, err := os.ReadFile(path)
	return err != nil || bytes.Contains(text, []byte("func Benchmark")) // the build reports an error
}

func (m *module) getDir(s *side) string { return filepath.Join(s.Top, m.relativeDir) }

// configureModule sets one of m.sides.
func (src *goTestSource) configureModule(ctx context.Context, m *module, sideIndex int) (err error) {
	s := new(*src.sides[sideIndex])
	m.sides[sideIndex] = s
	dir := m.getDir(s)
	if sideIndex == head {
		err = s.detectToolchain(ctx, dir)
	} else {
		err = src.selectBaseToolchain(ctx, m.sides, dir, m.getDir(m.sides[head]))
	}
	if err != nil {
		return err
	}
	if goWork := s.goEnv.GOWORK; m.isNested && goWork != "" && goWork != "off" {
		members, err := s.runGo(ctx, dir, "list", "-m", "-f", "{{.Dir}}")
		if err != nil {
			return err
		}
		if !slices.Contains(strings.Split(string(members), "\n"), dir) {
			s.environment = append(s.environment, "GOWORK=off")
		}
	}
	return s.installHook(dir)
}

func (src *goTestSource) buildHead(ctx context.Context) error {
	if err := src.replaceTestFiles(ctx); err != nil {
		return err
	}
	src.findModules()
	var allDependencies []goPackage
	for _, m := range src.modules {
		if err := src.configureModule(ctx, m, head); err != nil {
			return err
		}
		s := m.sides[head]
		dependencies, err := s.listPackages(ctx, m.getDir(s), slices.Concat([]string{"-deps", "-test", "--"}, m.mapPatterns(s))...)
		if err != nil {
			return err
		}
		for _, p := range dependencies {
			if !p.DepOnly && p.Name == "" {
				return errors.New(s.stripTempDir([]byte(p.Error.Err)))
			}
		}
		if err := src.checkSources(dependencies); err != nil && m.isNested && len(src.modules) > 1 {
			src.addNote("The module in %s does not measure all of this change: %s.", m.relativeDir, strings.ReplaceAll(err.Error(), "\n", " "))
		} else if err != nil {
			return err
		}
		allDependencies = append(allDependencies, dependencies...)
	}
	if err := src.checkGeneratedCode(allDependencies); err != nil {
		return err
	}
	for _, m := range src.modules {
		if err := src.buildModule(ctx, m, head); err != nil {
			return err
		}
	}
	if len(src.packages) == 0 {
		return fmt.Errorf("there is no benchmark in %s", units.QuoteCommand(src.Packages))
	}
	return nil
}

func (src *goTestSource) buildBase(ctx context.Context) error {
	for _, m := range src.modules {
		hasGoMod := func(s *side) bool { return pathExists(filepath.Join(m.getDir(s), "go.mod")) }
		if s := src.sides[base]; !pathExists(m.getDir(s)) || hasGoMod(src.sides[head]) && findModuleDir(s.Top, m.getDir(s)) == "" {
			continue // the module is new
		}
		if err := src.configureModule(ctx, m, base); err != nil {
			return err
		}
		if err := src.buildModule(ctx, m, base); err != nil {
			return err
		}
	}
	return nil
}

func (m *module) mapPatterns(s *side) (patterns []string) {
	for _, pattern := range m.patterns {
		patterns = append(patterns, s.mapPattern(pattern))
	}
	return patterns
}

// buildModule links the test binary of each package that has benchmarks on one side.
// Packages are matched across sides by directory, since a module's path can change.
func (src *goTestSource) buildModule(ctx context.Context, m *module, sideIndex int) error {
	s := m.sides[sideIndex]
	packages, err := s.listPackages(ctx, m.getDir(s), append([]string{"--"}, m.mapPatterns(s)...)...)
	if err != nil {
		return err
	}
	for _, p := range packages {
		if !slices.ContainsFunc(slices.Concat(p.TestGoFiles, p.XTestGoFiles), func(name string) bool { return declaresBenchmark(filepath.Join(p.Dir, name)) }) {
			continue
		}
		relativeDir, inside := getRelativePath(s.Top, p.Dir)
		if !inside {
			return fmt.Errorf("%s is not in this repository, so both sides would benchmark the same copy", p.ImportPath)
		}
		if src.selection != nil && !slices.ContainsFunc(slices.Collect(maps.Keys(src.selection)), func(id caseID) bool { return id.directory == relativeDir }) {
			continue
		}
		index := slices.IndexFunc(src.packages, func(pkg *testPackage) bool { return pkg.relativeDir == relativeDir })
		if index < 0 {
			index = len(src.packages)
			src.packages = append(src.packages, &testPackage{module: m, relativeDir: relativeDir, importPath: p.ImportPath})
		}
		pkg := src.packages[index]
		if pkg.binaries[sideIndex] != nil { // in a workspace, a wildcard has matched it from another module
			continue
		}
		src.Status.ShowText(fmt.Sprintf("building %s at the %s", p.ImportPath, s.Name))
		binary, err := newTestBinary(ctx, &src.Options, s, p, nil)
		if err == nil {
			pkg.binaries[sideIndex] = binary
		} else if sideIndex == head || !src.repairsTests(ctx, pkg) {
			return err
		}
	}
	return nil
}
