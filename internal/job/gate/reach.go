package gate

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/job/gate/source"
)

// A scope is how much of a package's benchmarks the change can affect.
type scope int

const (
	untouched scope = iota // no file of its build, and no data file, differs: nothing runs
	sameCode               // only comments, or test files that both sides share, differ: nothing is timed
	local                  // a benchmark that runs changed code is measured, and one that may depend on it is screened
	global                 // the same, but any benchmark may depend on it, as on a data file
	whole                  // the toolchain, a dependency or its testdata differs: every benchmark is measured
)

// A reach has the probes that show which benchmarks run changed code.
type reach struct {
	edited       []*source.Declaration // of both sides
	probes       []*source.Declaration
	changedCount int               // of the first probes; see source.Instrument
	probeOverlay map[string]string // the head's files that have probes
	isCalled     map[int]bool      // by the index of a probe
}

// findChanges compares the two sides' sources, and sets the scope of each package.
func (src *goTestSource) findChanges() error {
	data := slices.DeleteFunc(slices.Clone(src.changedFiles), func(name string) bool { return !src.mayBeInput(name) })
	inputs := source.Inputs{HasChangedNativeCode: len(data) > 0, ChangedEmbedDirs: map[string]bool{}}
	for _, m := range src.modules {
		for side, packages := range m.listed {
			for _, p := range packages {
				if dir, inside := getRelativePath(src.sides[side].Top, p.Dir); inside {
					if slices.ContainsFunc(p.EmbedFiles, func(name string) bool { return slices.Contains(src.changedFiles, filepath.Join(dir, name)) }) {
						inputs.ChangedEmbedDirs[filepath.ToSlash(dir)] = true
					}
					if err := invalidateNativeCode(p); err != nil {
						return err
					}
				}
			}
		}
	}
	source.Match(src.sources[base], src.sources[head], inputs)
	src.edited = slices.Concat(src.sources[base].ListEdited(), src.sources[head].ListEdited())
	for _, pkg := range src.packages {
		pkg.scope = src.findScope(pkg, len(data) > 0)
	}
	var texts map[string][]byte
	texts, src.probes, src.changedCount = src.sources[head].Instrument()
	src.probeOverlay, src.isCalled = map[string]string{}, map[int]bool{}
	var err error
	for name, text := range texts {
		replacement := filepath.Join(src.sides[head].tempDir, fmt.Sprint("probed-", len(src.probeOverlay), ".go"))
		src.probeOverlay[filepath.Join(src.sides[head].Top, name)], err = replacement, errors.Join(err, os.WriteFile(replacement, text, 0o600))
	}
	return err
}

// invalidateNativeCode makes the go command compile p's C and assembly again. Its cache
// does not see a file that is included from another directory, but does see any header in p's.
func invalidateNativeCode(p goPackage) error {
	if len(p.CgoFiles)+len(p.SFiles) == 0 {
		return nil
	}
	return os.WriteFile(filepath.Join(p.Dir, "poolbench_nonce.h"), fmt.Appendf(nil, "// %d\n", rand.Uint64()), 0o600)
}

// mayBeInput reports whether a benchmark may read the named file, or native code include it. It is false
// for Go code, and for documentation and configuration that no string in the code names.
func (src *goTestSource) mayBeInput(name string) bool {
	parts, extension := strings.Split(filepath.ToSlash(name), "/"), filepath.Ext(name)
	last := parts[len(parts)-1]
	switch {
	case slices.Contains(parts, "testdata"):
		return true
	case extension == ".go":
		return false
	case extension == ".md":
		return src.sources[head].HasString(extension)
	case name[0] == '.' || slices.Contains([]string{"go.mod", "go.sum", "go.work", "go.work.sum", "modules.txt", "Makefile", "LICENSE"}, last):
		return src.sources[head].HasString(last)
	}
	return true
}

// listBuild returns the packages of one side's test binary, by import path.
func (pkg *testPackage) listBuild(side int) map[string]goPackage {
	build, listed := map[string]goPackage{}, pkg.module.listed[side]
	if i := slices.IndexFunc(listed, func(p goPackage) bool { return p.ImportPath == pkg.importPath+".test" }); i >= 0 {
		for _, p := range listed {
			if _, isDependency := slices.BinarySearch(listed[i].Deps, p.ImportPath); isDependency || p.ImportPath == listed[i].ImportPath {
				build[p.ImportPath] = p
			}
		}
	}
	return build
}

func (src *goTestSource) findScope(pkg *testPackage, hasChangedData bool) scope {
	sides, baseBuild := pkg.module.sides, pkg.listBuild(base)
	testData := filepath.Join(pkg.relativeDir, "testdata") + string(filepath.Separator)
	if slices.ContainsFunc(src.changedFiles, func(name string) bool { return strings.HasPrefix(name, testData) }) {
		src.addNote("The testdata of %s differs between the sides, so a change in its benchmarks may be due to their input.", pkg.importPath)
		return whole
	}
	if src.All || len(baseBuild) == 0 || sides[base].goEnv.GOVERSION != sides[head].goEnv.GOVERSION {
		return whole
	}
	pkg.buildDirs = map[string]bool{}
	for importPath, p := range pkg.listBuild(head) {
		old, atBase := baseBuild[importPath]
		if atBase && !p.Standard && (old.Module.GoVersion != p.Module.GoVersion || old.DefaultGODEBUG != p.DefaultGODEBUG ||
			sides[base].stripTempDir([]byte(old.Dir)) != sides[head].stripTempDir([]byte(p.Dir))) {
			return whole
		}
		if dir, inside := getRelativePath(sides[head].Top, p.Dir); inside {
			pkg.buildDirs[filepath.ToSlash(dir)] = true
		}
	}
	switch {
	case hasChangedData || slices.ContainsFunc(src.listEdits(pkg, false), func(d *source.Declaration) bool { return d.IsGlobal }):
		return global
	case len(src.listEdits(pkg, false)) > 0:
		return local
	case slices.ContainsFunc(src.changedFiles, func(name string) bool {
		return filepath.Ext(name) == ".go" && pkg.buildDirs[filepath.ToSlash(filepath.Dir(name))] && (!strings.HasSuffix(name, "_test.go") || filepath.Dir(name) == pkg.relativeDir)
	}):
		return sameCode
	}
	return untouched
}

// listEdits returns the edited declarations of pkg's build: those of its own test files if inTests is set, and otherwise the rest.
func (src *goTestSource) listEdits(pkg *testPackage, inTests bool) []*source.Declaration {
	return slices.DeleteFunc(slices.Clone(src.edited), func(d *source.Declaration) bool {
		directory := path.Dir(d.File)
		return d.IsTest() != inTests || !pkg.buildDirs[directory] || inTests && directory != filepath.ToSlash(pkg.relativeDir)
	})
}

// listUncovered returns the edited functions that no benchmark calls. That is unknown if some benchmarks have not run.
func (src *goTestSource) listUncovered() (functions []compare.Function) {
	if slices.ContainsFunc(src.packages, func(pkg *testPackage) bool { return pkg.headDiscovery != nil && pkg.headDiscovery.isCutOff }) {
		return nil
	}
	for index, d := range src.probes {
		if d.IsEdited && !d.IsTest() && !src.isCalled[index] && !isVendored(d.File) {
			functions = append(functions, compare.Function{Function: d.Name, File: d.File, Line: d.Line})
		}
	}
	return functions
}
