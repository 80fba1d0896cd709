#!/bin/sh
# Records what run or regress wrote in directory $1 on origin's data branch, and leaves the checkout
# unchanged. Further arguments go to history.
set -eu
: "${BRANCH:=poolbench-data}" "${POOLBENCH:=bin/poolbench}"
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
export GIT_AUTHOR_NAME=poolbench GIT_AUTHOR_EMAIL='' GIT_COMMITTER_NAME=poolbench GIT_COMMITTER_EMAIL=''

files='history.jsonl history.svg comparisons.jsonl benchmarks.svg'

# In a container job, another user owns the checkout.
git() {
	command git -c 'safe.directory=*' "$@"
}

# Another job may push first. The next attempt then appends to its commit.
for attempt in 1 2 3 4 5; do
	store_directory=$temp_directory/$attempt parent_commit=''
	mkdir "$store_directory"
	remote_ref=$(git ls-remote origin "refs/heads/$BRANCH")
	if [ -n "$remote_ref" ]; then
		git fetch --quiet --no-tags origin "refs/heads/$BRANCH"
		parent_commit=$(git rev-parse FETCH_HEAD)
		for file in $files; do
			if git cat-file -e "$parent_commit:$file" 2>/dev/null; then
				git cat-file blob "$parent_commit:$file" >"$store_directory/$file"
			fi
		done
	fi
	"$POOLBENCH" history --store "$store_directory" "$@" >"$temp_directory/trend"
	tree=$(for file in $files; do
		[ ! -f "$store_directory/$file" ] || printf '100644 blob %s\t%s\n' "$(git hash-object -w "$store_directory/$file")" "$file"
	done | git mktree)
	commit=$(git commit-tree "$tree" ${parent_commit:+-p "$parent_commit"} -m "Record $(git rev-parse --short HEAD)")
	if git push --quiet origin "$commit:refs/heads/$BRANCH"; then
		sed '/^The chart is/d' "$temp_directory/trend"
		[ -z "${GITHUB_STEP_SUMMARY:-}" ] || sed '/^The chart is/d; s/^/    /' "$temp_directory/trend" >>"$GITHUB_STEP_SUMMARY"
		exit 0
	fi
done
echo "could not push to $BRANCH in $attempt attempts" >&2
exit 2
