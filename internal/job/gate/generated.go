package gate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// checkGeneratedCode returns an error if the build has a Go file that git ignores, and the change
// may alter what it is generated from. Both sides have the same copy of it, so they would not show that.
// dependencies is every package in the head's build.
func (w *workspace) checkGeneratedCode(dependencies []goPackage) error {
	ignoredFile := ""
	handWrittenDirs, generatedDirs := map[string]bool{}, map[string]bool{}
	for _, p := range dependencies {
		dir, inside := getRelativePath(w.sides[head].Top, p.Dir)
		if !inside || isVendored(dir) {
			continue
		}
		handWrittenDirs[dir] = true
		for _, file := range slices.Concat(p.GoFiles, p.CgoFiles) {
			if name := filepath.Join(dir, file); w.isIgnored(name) && !slices.Contains(w.generatedFiles, name) {
				ignoredFile, generatedDirs[dir] = name, true
			}
		}
	}
	if ignoredFile == "" {
		return nil
	}
	input := slices.IndexFunc(w.changedFiles, func(name string) bool {
		dir := filepath.Dir(name)
		isOtherCode := filepath.Ext(name) == ".go" && handWrittenDirs[dir] && !generatedDirs[dir]
		return !isOtherCode && !strings.HasSuffix(name, "_test.go") && filepath.Ext(name) != ".md"
	})
	if input >= 0 && w.Generate == "" {
		return fmt.Errorf("git ignores %s, so both sides would get the same copy, although it may be generated from %s, which has changed.\n"+
			"Give the command that generates it, as in --generate 'go generate ./...', or --generate true if none does", ignoredFile, w.changedFiles[input])
	}
	w.addNote("Both sides have the same copy of the Go files that git ignores, such as %s.", ignoredFile)
	return nil
}

func (w *workspace) isIgnored(name string) bool {
	return slices.ContainsFunc(w.ignoredPaths, func(path string) bool {
		_, inside := getRelativePath(path, name)
		return inside
	})
}
