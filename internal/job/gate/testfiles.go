package gate

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/store"
)

// listChangedTestFiles returns the package's _test.go files that differ between the sides,
// relative to the repository root.
func (src *goTestSource) listChangedTestFiles(pkg *testPackage) []string {
	return slices.DeleteFunc(slices.Clone(src.changedFiles), func(name string) bool {
		return filepath.Dir(name) != pkg.relativeDir || !strings.HasSuffix(name, "_test.go")
	})
}

// buildBaseWithHeadTests lets both sides run the same benchmarks, if the test files differ.
// Otherwise a change that halves a benchmark's input would hide a doubled cost.
func (src *goTestSource) buildBaseWithHeadTests(ctx context.Context, pkg *testPackage) error {
	changed := src.listChangedTestFiles(pkg)
	if !pkg.existsAtBase() || len(changed) == 0 {
		return nil
	}
	replacements := map[string]string{}
	for _, name := range changed {
		headPath := filepath.Join(src.sides[head].Top, name)
		if !store.PathExists(headPath) {
			headPath = "" // the go command then treats the file as deleted
		}
		replacements[filepath.Join(src.sides[base].Top, name)] = headPath
	}
	var err error
	if pkg.baseWithHeadTests, err = src.buildTestBinary(ctx, pkg, base, replacements); err == nil {
		src.addNote("Both sides of %s were built with the head's test files.", pkg.importPath)
	} else if errors.As(err, new(revisionError)) {
		src.addNote("The head's test files of %s do not compile at the base, so each side ran its own. "+
			"A change in its benchmarks may be due to the edits in %s.", pkg.importPath, strings.Join(changed, ", "))
		return ctx.Err()
	}
	return err
}

// buildOwnBase builds the base with its own test files, if it has benchmarks. That they do not compile is an
// error unless the change repairs them, since any other failure could hide a regression in the whole package.
func (src *goTestSource) buildOwnBase(ctx context.Context, pkg *testPackage) (err error) {
	if pkg.binaries[base] != nil || !pkg.existsAtBase() || src.sources[base].ListBenchmarks(pkg.relativeDir) == nil {
		return nil
	}
	if pkg.binaries[base], err = src.buildTestBinary(ctx, pkg, base, nil); err == nil || len(src.listChangedTestFiles(pkg)) == 0 {
		return err
	}
	s := pkg.module.sides[base]
	if _, buildErr := s.runGo(ctx, filepath.Join(s.Top, pkg.relativeDir), "build", "-o", os.DevNull, "."); buildErr != nil {
		return err
	}
	src.addNote("The base's own tests of %s do not compile.", pkg.importPath)
	return nil
}

func (pkg *testPackage) existsAtBase() bool {
	s := pkg.module.sides[base]
	return s != nil && slices.ContainsFunc(pkg.module.listed[base], func(p goPackage) bool { return p.Name != "" && p.Dir == filepath.Join(s.Top, pkg.relativeDir) })
}
