package checkout

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/poolbench/poolbench/internal/exec/provenance"
)

// A Commit is a commit of the repository that contains the current directory, or its working tree.
type Commit struct {
	ID      string // empty for the working tree
	Parents []string
	Subject string
	Message string
}

// GetShortName returns an abbreviated ID.
func (c Commit) GetShortName() string {
	if c.ID == "" {
		return "working-tree"
	}
	return c.ID[:12]
}

func (r repository) listLog(ctx context.Context, args ...string) (commits []Commit, err error) {
	entries, err := r.listEntries(ctx, slices.Concat([]string{"log", "-z", "--no-show-signature", "--reverse", "--format=%H %P%n%s%n%B"}, args, []string{"--"})...)
	for _, entry := range entries {
		if lines := strings.SplitN(entry, "\n", 3); len(lines) == 3 {
			ids := strings.Fields(lines[0])
			commits = append(commits, Commit{ID: ids[0], Parents: ids[1:], Subject: lines[1], Message: lines[2]})
		}
	}
	return commits, err
}

// ListCommits returns the commits that head has and base lacks, along first parents, oldest first.
// An empty head is the working tree, which comes last if it has uncommitted changes.
func ListCommits(ctx context.Context, base, head string) ([]Commit, error) {
	var r repository
	if head != "" {
		return r.listLog(ctx, "--first-parent", base+".."+head)
	}
	commits, logErr := r.listLog(ctx, "--first-parent", base+"..HEAD")
	parent, parentErr := r.runGit(ctx, "rev-parse", "HEAD")
	isDirty, statusErr := r.isDirty(ctx)
	if isDirty {
		commits = append(commits, Commit{Parents: []string{parent}, Subject: "uncommitted changes"})
	}
	return commits, errors.Join(logErr, parentErr, statusErr)
}

func (r repository) isDirty(ctx context.Context) (bool, error) {
	return provenance.IsDirty(func(args ...string) (string, error) { return r.runGit(ctx, args...) })
}

// ListChange returns every commit that head has and base lacks. If a shallow clone cannot tell those from
// the older commits of base's branch, isComplete is false, and it returns only the descendants of base.
func ListChange(ctx context.Context, base, head string) (commits []Commit, isComplete bool, err error) {
	var r repository
	commits, err = r.listLog(ctx, base+".."+head)
	path, pathErr := r.getGitPath(ctx, "shallow")
	boundary, readErr := os.ReadFile(path)
	if errors.Is(readErr, fs.ErrNotExist) {
		readErr = nil
	}
	if err := errors.Join(err, pathErr, readErr); err != nil {
		return nil, false, err
	}
	if !slices.ContainsFunc(commits, func(c Commit) bool { return strings.Contains(string(boundary), c.ID) }) {
		return commits, true, nil
	}
	commits, err = r.listLog(ctx, "--ancestry-path", base+".."+head)
	return commits, false, err
}

// CommitTime returns when a commit was made, if the repository that contains the
// current directory has it.
func CommitTime(ctx context.Context, commit string) (_ time.Time, known bool) {
	out, _ := repository{}.runGit(ctx, "show", "-s", "--format=%cI", "--end-of-options", strings.TrimSuffix(commit, "-dirty")+"^{commit}", "--")
	committed, err := time.Parse(time.RFC3339, out)
	return committed.UTC(), err == nil
}
