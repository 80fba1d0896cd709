package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/job/gate/source"
	"github.com/poolbench/poolbench/internal/store"
	"github.com/poolbench/poolbench/internal/units"
)

// A module is a directory in which the go command runs, with the patterns that it is given there.
type module struct {
	relativeDir string // relative to the repository root
	patterns    []string
	isNested    bool           // only a wildcard selects it, which go test would not do
	sides       [2]*side       // each with the module's own toolchain; nil if the base lacks the module
	listed      [2][]goPackage // the packages that the patterns match, their tests and the dependencies of both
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

// configureModule sets one of m.sides, and lists its packages.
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
	var patterns []string
	for _, pattern := range m.patterns {
		patterns = append(patterns, s.mapPattern(pattern))
	}
	if m.listed[sideIndex], err = s.listPackages(ctx, dir, slices.Concat([]string{"-deps", "-test", "--"}, patterns)...); err != nil {
		return err
	}
	return errors.Join(s.installHook(dir), src.addPackages(m, sideIndex))
}

func (src *goTestSource) prepareHead(ctx context.Context) error {
	src.sources = [2]*source.Source{source.New(src.sides[base].Top), source.New(src.sides[head].Top)}
	src.findModules()
	var allDependencies []goPackage
	for _, m := range src.modules {
		if err := src.configureModule(ctx, m, head); err != nil {
			return err
		}
		s, dependencies := m.sides[head], m.listed[head]
		for _, p := range dependencies {
			if !p.DepOnly && p.Name == "" {
				return newRevisionError("%s", s.stripTempDir([]byte(p.Error.Err)))
			}
		}
		if err := src.checkSources(dependencies); err != nil && m.isNested && len(src.modules) > 1 {
			src.addNote("The module in %s does not measure all of this change: %s.", m.relativeDir, strings.ReplaceAll(err.Error(), "\n", " "))
		} else if err != nil {
			return err
		}
		allDependencies = append(allDependencies, dependencies...)
	}
	if len(src.packages) == 0 {
		return newRevisionError("there is no benchmark in %s", units.QuoteCommand(src.Packages))
	}
	return src.checkGeneratedCode(allDependencies)
}

func (src *goTestSource) prepareBase(ctx context.Context) error {
	for _, m := range src.modules {
		hasGoMod := func(s *side) bool { return store.PathExists(filepath.Join(m.getDir(s), "go.mod")) }
		if s := src.sides[base]; !store.PathExists(m.getDir(s)) || hasGoMod(src.sides[head]) && findModuleDir(s.Top, m.getDir(s)) == "" {
			continue // the module is new
		}
		if err := src.configureModule(ctx, m, base); err != nil {
			return err
		}
	}
	return nil
}

// addPackages parses the repository's part of one side's build, and adds the packages that have benchmarks.
// Packages are matched across sides by directory, since a module's path can change.
func (src *goTestSource) addPackages(m *module, sideIndex int) error {
	for _, p := range m.listed[sideIndex] {
		relativeDir, inside := getRelativePath(m.sides[sideIndex].Top, p.Dir)
		isSelected := !p.DepOnly && p.ForTest == ""
		files := slices.Concat(p.GoFiles, p.CgoFiles)
		if isSelected {
			files = slices.Concat(files, p.TestGoFiles, p.XTestGoFiles)
		}
		hasBenchmarks := isSelected && slices.ContainsFunc(slices.Concat(p.TestGoFiles, p.XTestGoFiles), func(name string) bool { return declaresBenchmark(filepath.Join(p.Dir, name)) })
		if !inside && hasBenchmarks {
			return fmt.Errorf("%s is not in this repository, so both sides would benchmark the same copy", p.ImportPath)
		}
		if !inside || strings.HasSuffix(p.ImportPath, ".test") && p.Name == "main" {
			continue
		}
		if err := src.sources[sideIndex].AddPackage(strings.Fields(p.ImportPath)[0], relativeDir, files); err != nil {
			return err
		}
		// In a workspace, a wildcard can match a package from several modules.
		if hasBenchmarks && !slices.ContainsFunc(src.packages, func(pkg *testPackage) bool { return pkg.relativeDir == relativeDir }) {
			src.packages = append(src.packages, &testPackage{module: m, relativeDir: relativeDir, importPath: p.ImportPath, isRemoved: sideIndex == base})
		}
	}
	return nil
}
