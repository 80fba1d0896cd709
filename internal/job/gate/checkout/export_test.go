//go:build e2e

package checkout

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func checkChanged(t *testing.T, trees Trees, expected ...string) {
	t.Helper()
	if !slices.Equal(trees.Changed, expected) {
		t.Errorf("got the changed files %q, expected %q", trees.Changed, expected)
	}
}

func TestEachCopyIsARepositoryOfItsOwn(t *testing.T) {
	createRepository(t)
	runGit(t, "tag", "v1")
	head := makeTrees(t).Head
	runGit(t, "-C", head.Top, "diff", "--exit-code", "v1")
	runGit(t, "-C", head.Top, "tag", "--delete", "v1")
	runGit(t, "rev-parse", "--verify", "v1")
}

func TestTheBaseOfASparseCheckoutIsSparse(t *testing.T) {
	createRepository(t)
	writeFile(t, "other/file", "other")
	commitAll(t)
	runGit(t, "sparse-checkout", "set", "data")
	writeFile(t, "data/file", "edited")
	checkChanged(t, makeTrees(t), "data/file")
}

func TestACheckoutOfAnotherUserIsCopied(t *testing.T) {
	createRepository(t)
	t.Setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
	checkContent(t, makeTrees(t).Base.Top+"/data/file", "original")
}

func TestAShallowSubmoduleHasEachSidesCommitAndItsIgnoredFiles(t *testing.T) {
	parent := createRepository(t)
	library := parent + "/sibling"
	writeFile(t, library+"/.gitignore", "built\n")
	t.Setenv("GIT_ALLOW_PROTOCOL", "file")
	commitLibrary := func() {
		runGit(t, "-C", library, "add", "--all")
		runGit(t, "-C", library, "commit", "--message=test")
	}
	runGit(t, "init", library)
	commitLibrary()
	runGit(t, "submodule", "add", "file://"+library, "sub")
	commitAll(t)
	writeFile(t, library+"/file", "bumped")
	commitLibrary()
	runGit(t, "submodule", "update", "--remote")
	commitAll(t)
	runGit(t, "clone", "--recurse-submodules", "--shallow-submodules", ".", parent+"/clone")
	t.Chdir(parent + "/clone")
	writeFile(t, "sub/built", "output")

	trees, err := Make(t.Context(), Request{Base: "HEAD^"}, t.TempDir())
	requireNoError(t, err)
	checkChanged(t, trees, "sub/file")
	checkContent(t, trees.Base.Top+"/sub/file", "sibling")
	checkContent(t, trees.Base.Top+"/sub/built", "output")
	if depth, err := exec.Command("git", "-C", "sub", "rev-list", "--count", "--all").Output(); err != nil || strings.TrimSpace(string(depth)) != "1" {
		t.Errorf("got %q commits in the user's submodule (error: %v), expected 1", depth, err)
	}
}

// A filter that fails stands for git-lfs, which must not run where it could write to the user's repository.
func TestLFSFilesAreResolvedOnlyIfTheCheckoutsAre(t *testing.T) {
	createRepository(t)
	const content = "large data"
	objectID := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	pointer := fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", objectID, len(content))
	writeFile(t, ".gitattributes", "*.bin filter=lfs\n")
	writeFile(t, "data/large.bin", pointer)
	commitAll(t)
	writeFile(t, fmt.Sprintf(".git/lfs/objects/%s/%s/%s", objectID[:2], objectID[2:4], objectID), content)
	runGit(t, "config", "filter.lfs.process", "false")
	runGit(t, "config", "filter.lfs.required", "true")
	checkChanged(t, makeTrees(t))
	writeFile(t, "data/large.bin", content)
	checkChanged(t, makeTrees(t))
}
