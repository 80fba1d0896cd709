//go:build e2e

package checkout

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/disk"
)

// createRepository makes parent/repo the current directory and returns parent.
// The repository tracks data/file, and ignores names that begin with "ignored".
func createRepository(t *testing.T) (parent string) {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	parent, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	writeFile(t, parent+"/sibling/file", "sibling")
	writeFile(t, parent+"/repo/data/file", "original")
	t.Chdir(parent + "/repo")
	writeFile(t, ".gitignore", "ignored*\n")
	runGit(t, "init")
	commitAll(t)
	return parent
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("got error %q, expected none", err)
	}
}

func runGit(t *testing.T, args ...string) {
	t.Helper()
	identity := []string{"-c", "user.name=test", "-c", "user.email=test@example.com"}
	if output, err := exec.Command("git", append(identity, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("git %v: got %v, expected success\n%s", args, err, output)
	}
}

func commitAll(t *testing.T) {
	t.Helper()
	runGit(t, "add", "--all")
	runGit(t, "commit", "--allow-empty", "--message=test")
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	requireNoError(t, os.WriteFile(path, []byte(content), 0o666))
}

func writeSparseFile(t *testing.T, path string, size int64) {
	t.Helper()
	writeFile(t, path, "")
	requireNoError(t, os.Truncate(path, size))
}

func writeSymlink(t *testing.T, path, target string) {
	t.Helper()
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	requireNoError(t, os.Symlink(target, path))
}

func makeTrees(t *testing.T) Trees {
	t.Helper()
	trees, err := Make(t.Context(), Request{Base: "HEAD"}, t.TempDir())
	requireNoError(t, err)
	return trees
}

func checkContent(t *testing.T, path, expected string) {
	t.Helper()
	if actual, err := os.ReadFile(path); err != nil || string(actual) != expected {
		t.Errorf("%s: got %.40q and error %v, expected %q", path, actual, err, expected)
	}
}

func checkAbsent(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Lstat(%s): got error %v, expected %v", path, err, fs.ErrNotExist)
	}
}

func checkErrorContains(t *testing.T, err error, expected ...string) {
	t.Helper()
	for _, text := range expected {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got error %v, expected one that contains %q", err, text)
		}
	}
}

func TestLargeIgnoredPathsAreCopied(t *testing.T) {
	createRepository(t)
	writeSparseFile(t, "ignored.bin", 17<<20)
	writeSparseFile(t, "ignored/large", 17<<20)
	requireNoError(t, os.Mkdir("ignored/empty", 0o777))
	trees := makeTrees(t)
	for _, tree := range []Tree{trees.Base, trees.Head} {
		requireNoError(t, os.Remove(tree.Top+"/ignored/empty"))
		for _, name := range []string{"ignored.bin", "ignored/large"} {
			for _, path := range []string{name, filepath.Join(tree.Top, name)} {
				info, err := os.Stat(path)
				requireNoError(t, err)
				if info.Size() != 17<<20 {
					t.Errorf("%s: got %d bytes, expected %d", path, info.Size(), 17<<20)
				}
			}
			writeFile(t, filepath.Join(tree.Top, name), "overwritten")
		}
	}
}

// Each case has symlinks through which path leads to data/file. In a target, @
// is the parent of the repository.
func TestSymlinksIntoTheRepositoryLeadIntoTheCopy(t *testing.T) {
	type symlinks = map[string]string
	for _, test := range []struct {
		name, path string
		symlinks   symlinks
	}{
		{"relative", "link/file", symlinks{"link": "data"}},
		{"absolute", "link/file", symlinks{"link": "@/repo/data"}},
		{"absolute to a file", "link", symlinks{"link": "@/repo/data/file"}},
		{"ignored", "ignored/file", symlinks{"ignored": "@/repo/data"}},
		{"in an ignored directory", "ignored/link/file", symlinks{"ignored/link": "@/repo/data"}},
		{"to the top", "link/data/file", symlinks{"link": "@/repo"}},
		{"to an ancestor", "link/repo/data/file", symlinks{"link": "@"}},
		{"through an alias", "link/file", symlinks{"link": "@/alias/data", "../alias": "repo"}},
		{"chain", "link/file", symlinks{"link": "@/sibling/a", "../sibling/a": "b", "../sibling/b": "@/repo/data"}},
		{"out and back", "link/file", symlinks{"link": "../sibling/../repo/data"}},
		{"out through a symlink and back", "link/file", symlinks{"link": "out/../repo/data", "out": "@/sibling"}},
		{"above the root and back", "link/file", symlinks{"link": strings.Repeat("../", 40) + "@/repo/data"}},
		{"sibling", "../alias/file", symlinks{"../alias": "repo/data"}},
		{"sibling to an ancestor", "../alias/repo/data/file", symlinks{"../alias": "@"}},
		{"in a linked directory", "link/a/back/file", symlinks{"link": "../sibling", "../sibling/a/back": "../../repo/data"}},
		{"in a cycle of linked directories", "link/next/back/file", symlinks{
			"link": "@/sibling", "../sibling/next": "@/other", "../other/a": "@/sibling", "../other/back": "@/repo/data"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			parent := createRepository(t)
			for path, target := range test.symlinks {
				writeSymlink(t, path, strings.ReplaceAll(target, "@", parent))
			}
			commitAll(t)
			trees := makeTrees(t)
			for _, tree := range []Tree{trees.Base, trees.Head} {
				writeFile(t, tree.Top+"/"+test.path, tree.Name)
			}
			checkContent(t, "data/file", "original")
			checkContent(t, trees.Base.Top+"/data/file", "base")
			checkContent(t, trees.Head.Top+"/data/file", "head")
			if len(trees.Changed) != 0 {
				t.Errorf("Changed: got %q, expected none", trees.Changed)
			}
		})
	}
}

func TestUntrackedDanglingSymlinkCreatesItsTargetInTheCopy(t *testing.T) {
	parent := createRepository(t)
	writeSymlink(t, "link", parent+"/repo/data/new")
	head := makeTrees(t).Head
	writeFile(t, head.Top+"/link", "new")
	checkAbsent(t, "data/new")
	checkContent(t, head.Top+"/data/new", "new")
}

func TestEachSideResolvesItsOwnSymlinks(t *testing.T) {
	parent := createRepository(t)
	writeSymlink(t, "link", parent+"/repo/current")
	writeSymlink(t, "current", "../sibling")
	writeSymlink(t, "loop", parent+"/repo/loop")
	commitAll(t)
	requireNoError(t, errors.Join(os.Remove("current"), os.Remove("loop")))
	writeSymlink(t, "current", "data")
	writeFile(t, "loop", "original")
	trees := makeTrees(t)
	checkContent(t, trees.Base.Top+"/link/file", "sibling")
	checkContent(t, trees.Head.Top+"/link/file", "original")
	if content, err := os.ReadFile(trees.Base.Top + "/loop"); err == nil {
		t.Errorf("symlink loop: got content %q, expected an error", content)
	}
}

func TestPathsOutsideTheRepositoryAreShared(t *testing.T) {
	parent := createRepository(t)
	writeSymlink(t, "link", parent+"/sibling")
	head := makeTrees(t).Head
	checkContent(t, head.Top+"/../sibling/file", "sibling")
	writeFile(t, head.Top+"/link/new", "new")
	checkContent(t, "../sibling/new", "new")
}

func TestMakeDoesNotWriteThroughSymlinks(t *testing.T) {
	t.Run("a directory of the base is now a symlink", func(t *testing.T) {
		parent := createRepository(t)
		requireNoError(t, os.Rename("data", "moved"))
		writeSymlink(t, "data", parent+"/repo/moved")
		head := makeTrees(t).Head
		checkContent(t, "moved/file", "original")
		checkContent(t, head.Top+"/data/file", "original")
	})
	t.Run("a symlink of the base is now a directory", func(t *testing.T) {
		parent := createRepository(t)
		writeSymlink(t, "link", parent+"/repo/data")
		commitAll(t)
		requireNoError(t, os.Remove("link"))
		writeFile(t, "link/file", "new")
		writeFile(t, "link/ignored", "new")
		runGit(t, "add", "--all")
		makeTrees(t)
		checkAbsent(t, "data/ignored")
	})
}

func TestGitMetadataIsLeftOut(t *testing.T) {
	createRepository(t)
	runGit(t, "worktree", "add", "ignored/worktree")
	runGit(t, "init", "ignored/nested")
	runGit(t, "init", "..")
	head := makeTrees(t).Head
	checkContent(t, head.Top+"/ignored/worktree/data/file", "original")
	for _, path := range []string{".git/worktrees", "../.git", "ignored/worktree/.git", "ignored/nested/.git"} {
		checkAbsent(t, filepath.Join(head.Top, path))
	}
}

func TestTemporaryDirectoryInTheRepositoryIsRefused(t *testing.T) {
	parent := createRepository(t)
	requireNoError(t, os.Mkdir("tmp", 0o777))
	writeSymlink(t, "../alias", "repo/tmp")
	for _, scratch := range []string{parent + "/repo/tmp", parent + "/alias"} {
		_, err := Make(t.Context(), Request{Base: "HEAD"}, scratch)
		checkErrorContains(t, err, scratch, "TMPDIR")
	}
	checkAbsent(t, "tmp/base")
}

func TestIgnoredFilesThatCannotFitAreRefused(t *testing.T) {
	createRepository(t)
	scratch := t.TempDir()
	usage, err := disk.Usage(scratch)
	requireNoError(t, err)
	writeFile(t, "ignored-a", "small")
	writeSparseFile(t, "ignored-huge/file", int64(usage.Free))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second) // bounds the copy if the check is broken
	defer cancel()
	_, err = Make(ctx, Request{Base: "HEAD"}, scratch)
	checkErrorContains(t, err, "ignored-huge", "free", "TMPDIR")
}

func TestUnreadableIgnoredFilesAreLeftOut(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root can read every file")
	}
	createRepository(t)
	writeFile(t, "ignored/readable", "readable")
	requireNoError(t, os.WriteFile("ignored/file", nil, 0))
	requireNoError(t, os.Mkdir("ignored/directory", 0))
	head := makeTrees(t).Head
	checkContent(t, head.Top+"/ignored/readable", "readable")
	checkAbsent(t, head.Top+"/ignored/file")
}

func TestChangedListsTheFilesThatDiffer(t *testing.T) {
	createRepository(t)
	padding := strings.Repeat("x", 200_000)
	for name, content := range map[string]string{"same": padding, "edited": padding + "a", "deleted": "", "retyped": "same"} {
		writeFile(t, name, content)
	}
	writeSymlink(t, "retargeted", "same")
	commitAll(t)
	requireNoError(t, errors.Join(os.Remove("deleted"), os.Remove("retyped"), os.Remove("retargeted")))
	writeFile(t, "edited", padding+"b")
	writeFile(t, "added", "")
	writeFile(t, "ignored", "")
	writeSymlink(t, "retyped", "same")
	writeSymlink(t, "retargeted", ".")
	expected := []string{"added", "deleted", "edited", "retargeted", "retyped"}
	if actual := makeTrees(t).Changed; !slices.Equal(actual, expected) {
		t.Errorf("Changed: got %q, expected %q", actual, expected)
	}
}

// A cancelOnWriteContext is cancelled as soon as the file at path has content.
type cancelOnWriteContext struct {
	context.Context
	path string
}

func (c cancelOnWriteContext) Err() error {
	if info, err := os.Stat(c.path); err == nil && info.Size() > 0 {
		return context.Canceled
	}
	return nil
}

func TestCopyStopsWithinAFileWhenCancelled(t *testing.T) {
	source, destination := t.TempDir(), t.TempDir()
	writeSparseFile(t, source+"/a", 3*copyChunkSize)
	writeFile(t, source+"/b", "")
	err := Copy(cancelOnWriteContext{t.Context(), destination + "/a"}, source, destination)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got error %v, expected %v", err, context.Canceled)
	}
	info, err := os.Stat(destination + "/a")
	requireNoError(t, err)
	if info.Size() != copyChunkSize {
		t.Errorf("copied %d bytes, expected %d", info.Size(), copyChunkSize)
	}
	checkAbsent(t, destination+"/b")
}

func TestAbsolutePathsInModuleFilesLeadIntoTheCopy(t *testing.T) {
	parent := createRepository(t)
	writeFile(t, "go.mod", "replace a => "+parent+"/repo/a\n")
	writeFile(t, "../go.work", "use "+parent+"/repo\n")
	head := makeTrees(t).Head
	checkContent(t, head.Top+"/go.mod", "replace a => "+head.Top+"/a\n")
	checkContent(t, head.Top+"/../go.work", "use "+head.Top+"\n")
	checkContent(t, "../go.work", "use "+parent+"/repo\n")
}

func TestTheBaseIsTheMergeBaseUnlessTheRangeHasTwoDots(t *testing.T) {
	createRepository(t)
	runGit(t, "branch", "topic")
	runGit(t, "checkout", "-b", "trunk")
	writeFile(t, "data/file", "landed later")
	commitAll(t)
	runGit(t, "checkout", "topic")
	commitAll(t)
	for ref, expected := range map[string]string{"trunk": "original", "trunk...HEAD": "original", "trunk...": "original", "trunk..HEAD": "landed later"} {
		trees, err := Make(t.Context(), Request{Base: ref}, t.TempDir())
		requireNoError(t, err)
		checkContent(t, trees.Base.Top+"/data/file", expected)
		if actual := strings.Contains(trees.Base.Commit, "the merge base with trunk"); actual != (expected == "original") {
			t.Errorf("%s: description = %q, expected it to name the merge base only if that is used", ref, trees.Base.Commit)
		}
	}
	_, err := Make(t.Context(), Request{Base: "trunk...topic"}, t.TempDir())
	checkErrorContains(t, err, "must end in HEAD")
	runGit(t, "checkout", "--orphan", "unrelated")
	writeFile(t, "other", "")
	commitAll(t)
	_, err = Make(t.Context(), Request{Base: "trunk"}, t.TempDir())
	checkErrorContains(t, err, "no common ancestor", "--base trunk..HEAD")
}
