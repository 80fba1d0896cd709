package gate

import (
	"context"
	"errors"
	"fmt"
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/poolbench/poolbench/internal/job/gate/checkout"
)

// findModuleDir returns the directory of the go.mod at or above dir, or "" if top has none.
func findModuleDir(top, dir string) string {
	for ; len(dir) >= len(top); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return ""
}

// checkSources returns an error if the build takes a changed module from the module cache,
// another directory or a stale vendor copy, since it would then miss the change.
// dependencies is every package in the head's build.
func (w *workspace) checkSources(dependencies []goPackage) error {
	top := w.sides[head].Top
	changedModules := map[string]string{} // a changed file, by its module's path
	changedDirs := map[string]bool{}
	for _, name := range w.changedFiles {
		if filepath.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			continue
		}
		dir := filepath.Dir(filepath.Join(top, name))
		changedDirs[dir] = true
		if text, err := os.ReadFile(filepath.Join(findModuleDir(top, dir), "go.mod")); err == nil && !isVendored(name) {
			changedModules[modfile.ModulePath(text)] = name
		}
	}
	for _, p := range dependencies {
		if changedDirs[p.Dir] { // the build sees this module's changes, or a vendor copy of them
			delete(changedModules, p.Module.Path)
		}
	}
	for _, p := range dependencies {
		name, changed := changedModules[p.Module.Path]
		if relative, inside := getRelativePath(top, p.Dir); changed && p.Dir != "" && (!inside || isVendored(relative)) {
			return fmt.Errorf("%s has changed, but the build takes its module, %s, from %s, so both sides would benchmark that copy.\n"+
				"Add a replace directive for it that points into this repository, and run go mod vendor if you vendor",
				name, p.Module.Path, w.sides[head].stripTempDir([]byte(p.Dir)))
		}
	}
	return nil
}

func isVendored(relative string) bool {
	return slices.Contains(strings.Split(filepath.ToSlash(relative), "/"), "vendor")
}

// copyProgramToBase copies the head's program to the base, with the packages and requirements
// that it needs and the base lacks. dependencies is every package in the head's build of it.
// It returns the flags with which the base must then be built.
func (w *workspace) copyProgramToBase(ctx context.Context, dependencies []goPackage) (flags []string, err error) {
	from, to := w.sides[head], w.sides[base]
	toBasePath := func(path string) string { return filepath.Join(to.Top, path[len(from.Top):]) }
	main := dependencies[len(dependencies)-1]
	module := findModuleDir(from.Top, main.Dir)
	if module == "" {
		return nil, fmt.Errorf("the module of %s lies outside this repository", w.Main)
	}
	if _, err := os.Stat(filepath.Join(toBasePath(module), "go.mod")); err != nil {
		if err := checkout.Copy(ctx, module, toBasePath(module)); err != nil { // the program is a separate module
			return nil, err
		}
	}
	for _, p := range dependencies {
		if relative, inside := getRelativePath(from.Top, p.Dir); inside && !isVendored(relative) && !hasGoFiles(toBasePath(p.Dir)) {
			if err := checkout.Copy(ctx, p.Dir, toBasePath(p.Dir)); err != nil {
				return nil, err
			}
		}
	}
	if err := addRequirements(module, toBasePath(module)); err != nil {
		return nil, err
	}
	goWork, err := to.runGo(ctx, toBasePath(module), "env", "GOWORK")
	if name := strings.TrimSpace(string(goWork)); err != nil || name == "" || name == "off" {
		return []string{"-mod=mod"}, err // lets the go command resolve the versions
	}
	_, err = to.runGo(ctx, toBasePath(module), "work", "use", ".")
	return nil, err
}

func hasGoFiles(dir string) bool {
	entries, _ := os.ReadDir(dir) // a missing directory has none
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return strings.HasSuffix(e.Name(), ".go") && !strings.HasSuffix(e.Name(), "_test.go")
	})
}

// addRequirements adds the requirements, replacements and checksums of the module in
// sourceDir to the module in targetDir. Existing requirements keep their versions.
func addRequirements(sourceDir, targetDir string) error {
	source, sourceErr := readModule(sourceDir)
	target, targetErr := readModule(targetDir)
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return err
	}
	required := map[string]bool{}
	for _, r := range target.Require {
		required[r.Mod.Path] = true
	}
	for _, r := range source.Require {
		if !required[r.Mod.Path] {
			target.AddNewRequire(r.Mod.Path, r.Mod.Version, r.Indirect)
		}
	}
	var errs []error
	for _, r := range source.Replace {
		if !required[r.Old.Path] {
			errs = append(errs, target.AddReplace(r.Old.Path, r.Old.Version, r.New.Path, r.New.Version))
		}
	}
	if source.Go != nil && (target.Go == nil || version.Compare("go"+target.Go.Version, "go"+source.Go.Version) < 0) {
		errs = append(errs, target.AddGoStmt(source.Go.Version))
	}
	text, err := target.Format()
	sourceSums, _ := os.ReadFile(filepath.Join(sourceDir, "go.sum")) // either module may have no go.sum
	targetSums, _ := os.ReadFile(filepath.Join(targetDir, "go.sum"))
	return errors.Join(errors.Join(errs...), err,
		os.WriteFile(filepath.Join(targetDir, "go.mod"), text, 0o666),
		os.WriteFile(filepath.Join(targetDir, "go.sum"), slices.Concat(targetSums, []byte("\n"), sourceSums), 0o666))
}

func readModule(dir string) (*modfile.File, error) {
	path := filepath.Join(dir, "go.mod")
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return modfile.Parse(path, text, nil)
}
