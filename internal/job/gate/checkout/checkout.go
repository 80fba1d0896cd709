// Package checkout copies a base revision and the working tree, so that each can be
// built and run without modifying the user's repository.
//
// A copy is at the repository's own absolute path below a scratch root, among
// symlinks to the siblings of the repository and of its ancestors. A relative
// replace directive or a go.work file that leaves the repository therefore still works.
//
// Benchmarks may write and delete files, so no path in a copy leads to the repository:
//   - Files are copied, never linked, whatever their size.
//   - A symlink that resolves into the repository resolves into the copy instead.
//   - A copy has a git directory of its own, which only reads the user's objects.
//   - The scratch directory is outside the repository.
package checkout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A Tree is one side's copy of the repository.
type Tree struct {
	Name    string // base or head
	Commit  string // a description for messages
	ID      string // of the commit or, for the working tree, of HEAD
	isDirty bool
	Top     string // the top-level directory of the copy
	Dir     string // the counterpart of the current directory

	root string // the counterpart of the file system's root
}

// GetShortName returns an abbreviated ID, which ends in -dirty if there are uncommitted changes.
func (t Tree) GetShortName() string {
	if t.isDirty {
		return t.ID[:12] + "-dirty"
	}
	return t.ID[:12]
}

// Path returns the counterpart of an absolute path.
func (t Tree) Path(path string) string {
	return filepath.Join(t.root, strings.TrimPrefix(path, filepath.VolumeName(path)))
}

// Trees holds both sides.
type Trees struct {
	Base, Head    Tree
	RepositoryTop string
	// These paths are relative to Top.
	Changed   []string // the files that differ
	Ignored   []string // the outermost paths that git ignores
	Generated []string // the ignored Go files that Request.Generate wrote
}

// A Request says which revisions to copy.
type Request struct {
	Base     string                 // see resolveBase
	Head     string                 // a revision, or "" for the working tree
	Generate string                 // a shell command to run in each copy, or ""
	EditHead func(top string) error // if set, changes the copy of the head before it is compared
}

// Make copies the base and the head of the repository that contains
// the current directory. The copies go below scratch, an absolute path.
func Make(ctx context.Context, request Request, scratch string) (Trees, error) {
	repo, subdirectory, err := findRepository(ctx, scratch)
	if err != nil {
		return Trees{}, err
	}
	headRevision := cmp.Or(request.Head, "HEAD")
	headCommit, err := repo.runGit(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", headRevision+"^{commit}")
	if err != nil {
		return Trees{}, fmt.Errorf("the head %q is not a commit in this repository", headRevision)
	}
	baseCommit, baseDescription, err := repo.resolveBase(ctx, request.Base, headRevision)
	if err != nil {
		return Trees{}, err
	}
	ignored, err := repo.listIgnored(ctx)
	if err != nil {
		return Trees{}, err
	}
	if err := repo.checkFreeSpace(ctx, ignored); err != nil {
		return Trees{}, err
	}

	// The two roots have the same length, so that both programs' stacks are aligned alike.
	base := Tree{Name: "base", Commit: baseDescription, ID: baseCommit, root: filepath.Join(scratch, "base")}
	head := Tree{Name: "head", Commit: "working tree on " + headCommit[:12], ID: headCommit, root: filepath.Join(scratch, "head")}
	for _, tree := range []*Tree{&base, &head} {
		tree.Top = tree.Path(repo.top)
		tree.Dir = filepath.Join(tree.Top, subdirectory)
		if err := os.MkdirAll(tree.Dir, 0o777); err != nil {
			return Trees{}, err
		}
	}
	if err := repo.exportCommit(ctx, baseCommit, base.Top); err != nil {
		return Trees{}, err
	}
	if request.Head != "" {
		head.Commit, err = "commit "+headCommit[:12], repo.exportCommit(ctx, headCommit, head.Top)
	} else if head.isDirty, err = repo.isDirty(ctx); err == nil {
		err = repo.copyWorkingTree(ctx, head.Top)
	}
	if err != nil {
		return Trees{}, err
	}
	if request.EditHead != nil {
		if err := request.EditHead(head.Top); err != nil {
			return Trees{}, err
		}
	}
	changed, err := repo.listChangedFiles(ctx, base.Top, head.Top)
	if err != nil {
		return Trees{}, err
	}
	for _, tree := range []Tree{base, head} {
		if err := repo.copyIgnored(ctx, ignored, tree.Top); err != nil {
			return Trees{}, err
		}
		if err := redirectSymlinks(ctx, repo, tree); err != nil {
			return Trees{}, err
		}
		if err := tree.redirectModuleFiles(ctx, repo.top); err != nil {
			return Trees{}, err
		}
	}
	if err := errors.Join(repo.createGitDirectory(ctx, base.Top, baseCommit), repo.createGitDirectory(ctx, head.Top, headCommit)); err != nil {
		return Trees{}, err
	}
	trees := Trees{Base: base, Head: head, RepositoryTop: repo.top, Changed: changed, Ignored: ignored}
	if request.Generate != "" {
		err = trees.regenerate(ctx, repo, request.Generate)
	}
	return trees, err
}

// redirectModuleFiles replaces the absolute path repositoryTop with t.Top in the
// go.mod and go.work files of the copy and of its ancestor directories.
func (t Tree) redirectModuleFiles(ctx context.Context, repositoryTop string) error {
	pattern := regexp.MustCompile(`(?m)(^|[\s"])` + regexp.QuoteMeta(repositoryTop) + `([\s"/\\]|$)`)
	replacement := []byte("${1}" + strings.ReplaceAll(t.Top, "$", "$$") + "${2}")
	return walkFiles(ctx, t.root, func(path string, entry fs.DirEntry) error {
		if !entry.Type().IsRegular() || entry.Name() != "go.mod" && entry.Name() != "go.work" {
			return nil
		}
		text, err := os.ReadFile(path)
		if err != nil || !bytes.Contains(text, []byte(repositoryTop)) {
			return err
		}
		return os.WriteFile(path, pattern.ReplaceAll(text, replacement), 0o666)
	})
}
