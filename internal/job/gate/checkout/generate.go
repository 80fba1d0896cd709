package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/poolbench/poolbench/internal/store"
)

// regenerate runs command on each side. It first deletes the ignored Go files, so that none is
// taken to be up to date. Those that neither side writes again are not generated, and are restored.
func (t *Trees) regenerate(ctx context.Context, repo repository, command string) error {
	var names []string
	for _, ignored := range t.Ignored {
		err := walkFiles(ctx, filepath.Join(t.Head.Top, ignored), func(path string, _ fs.DirEntry) error {
			name := path[len(t.Head.Top)+1:]
			isDependency := slices.ContainsFunc(strings.Split(filepath.ToSlash(name), "/"), func(part string) bool { return part == "vendor" || part[0] == '.' })
			if filepath.Ext(name) == ".go" && !isDependency {
				names = append(names, name)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, tree := range []Tree{t.Base, t.Head} {
		for _, name := range names {
			if hasNonDirectoryParent(tree.Top, name) || slices.Contains(t.Changed, name) { // the base tracks it
				continue
			}
			if err := os.Remove(filepath.Join(tree.Top, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		cmd := exec.CommandContext(ctx, "sh", "-c", command)
		cmd.Dir = tree.Dir
		cmd.Env = RemoveGitVariables(cmd.Environ())
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("--generate %q at the %s (%s): %w\n%.4000s", command, tree.Name, tree.Commit, err, output)
		}
	}
	for _, name := range names {
		basePath, headPath, original := filepath.Join(t.Base.Top, name), filepath.Join(t.Head.Top, name), filepath.Join(repo.top, name)
		if store.PathExists(basePath) || store.PathExists(headPath) {
			t.Generated = append(t.Generated, name)
		} else if !hasNonDirectoryParent(t.Base.Top, name) {
			if err := errors.Join(copyFile(ctx, original, basePath), copyFile(ctx, original, headPath)); err != nil {
				return err
			}
		}
	}
	// The comparison now covers the ignored files too.
	changed, err := repo.listChangedFiles(ctx, t.Base.Top, t.Head.Top)
	t.Changed = changed
	return err
}
