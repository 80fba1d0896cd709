package gate

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/job/gate/checkout"
)

// listChangedTestFiles returns the package's _test.go files that differ between the sides,
// relative to the repository root.
func (src *goTestSource) listChangedTestFiles(pkg *testPackage) []string {
	return slices.DeleteFunc(slices.Clone(src.changedFiles), func(name string) bool {
		return filepath.Dir(name) != pkg.relativeDir || !strings.HasSuffix(name, "_test.go")
	})
}

// repairsTests is called when the base's tests of pkg do not build. It reports whether the
// change repairs them, in which case the base has no benchmarks of its own there.
// Any other failure could hide a regression in the whole package, so it stays an error.
func (src *goTestSource) repairsTests(ctx context.Context, pkg *testPackage) bool {
	s := pkg.module.sides[base]
	if s == nil || pkg.binaries[head] == nil || len(src.listChangedTestFiles(pkg)) == 0 {
		return false
	}
	if _, err := s.runGo(ctx, filepath.Join(s.Top, pkg.relativeDir), "build", "-o", os.DevNull, "."); err != nil {
		return false
	}
	src.addNote("The base's own tests of %s do not compile.", pkg.importPath)
	return true
}

func (src *goTestSource) hasChangedTestData(pkg *testPackage) bool {
	testData := filepath.Join(pkg.relativeDir, "testdata") + string(filepath.Separator)
	return slices.ContainsFunc(src.changedFiles, func(name string) bool { return strings.HasPrefix(name, testData) })
}

// buildBaseWithHeadTests lets both sides run the same benchmarks. Otherwise a change that
// halves a benchmark's input would hide a doubled cost.
func (src *goTestSource) buildBaseWithHeadTests(ctx context.Context, pkg *testPackage) error {
	baseSide, headBinary := pkg.module.sides[base], pkg.binaries[head]
	directory := filepath.Join(src.sides[base].Top, pkg.relativeDir)
	if baseSide == nil || headBinary == nil || !hasGoFiles(directory) && pkg.binaries[base] == nil {
		return nil
	}
	if src.hasChangedTestData(pkg) {
		src.addNote("The testdata of %s differs between the sides, so a change in its benchmarks may be due to their input.", pkg.importPath)
	}
	changed := src.listChangedTestFiles(pkg)
	if len(changed) == 0 {
		return nil
	}

	replacements := map[string]string{}
	for _, name := range changed {
		headPath := filepath.Join(src.sides[head].Top, name)
		if !pathExists(headPath) {
			headPath = "" // the go command then treats the file as deleted
		}
		replacements[filepath.Join(baseSide.Top, name)] = headPath
	}
	basePackage := headBinary.pkg
	basePackage.Dir = directory
	if binary, err := newTestBinary(ctx, &src.Options, baseSide, basePackage, replacements); err == nil {
		pkg.baseWithHeadTests = binary
		src.addNote("Both sides of %s were built with the head's test files.", pkg.importPath)
	} else if pkg.binaries[base] != nil {
		src.addNote("The head's test files of %s do not compile at the base, so each side ran its own. "+
			"A change in its benchmarks may be due to the edits in %s.", pkg.importPath, strings.Join(changed, ", "))
	}
	return ctx.Err()
}

// replaceTestFiles gives the selected packages of the head the test files below src.testFilesTop, if that is set.
func (src *goTestSource) replaceTestFiles(ctx context.Context) error {
	if src.testFilesTop == "" {
		return nil
	}
	for id := range src.selection {
		for _, top := range []string{src.sides[head].Top, src.testFilesTop} {
			entries, err := os.ReadDir(filepath.Join(top, id.directory))
			if err != nil {
				return err
			}
			for _, entry := range entries {
				name := filepath.Join(id.directory, entry.Name())
				if !strings.HasSuffix(name, "_test.go") {
					continue
				}
				if target := filepath.Join(src.sides[head].Top, name); top == src.testFilesTop {
					err = checkout.Copy(ctx, filepath.Join(top, name), target)
				} else {
					err = os.Remove(target)
				}
				if err != nil {
					return err
				}
				if !slices.Contains(src.changedFiles, name) {
					src.changedFiles = append(src.changedFiles, name)
				}
			}
		}
	}
	return nil
}
