#!/bin/sh
# The body of action.yml, which describes the GATE_ variables. It builds poolbench
# from the checkout that holds this script, and gates the repository in the
# current directory. Arguments go to regress.
set -euf

exit_with_error() {
	printf 'poolbench: %s\n' "$1" >&2
	exit 2
}

temp_directory=$(mktemp -d "${RUNNER_TEMP:-${TMPDIR:-/tmp}}/poolbench.XXXXXX")

# In a container job, another user owns the checkout. The gate runs its code anyway. Git 2.37
# reads safe.directory only from a global or system file, so this one includes the user's.
trust_checkout() {
	for path in "${GIT_CONFIG_GLOBAL:-${XDG_CONFIG_HOME:-$HOME/.config}/git/config}" "${GIT_CONFIG_GLOBAL:-$HOME/.gitconfig}"; do
		git config --file "$temp_directory/gitconfig" --add include.path "$path"
	done
	git config --file "$temp_directory/gitconfig" --add safe.directory '*'
	export GIT_CONFIG_GLOBAL="$temp_directory/gitconfig"
}

# get_parent prints the Nth parent of HEAD, which a shallow clone hides from HEAD^N.
get_parent() {
	git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p' | sed -n "$1p"
}

get_default_base() {
	if [ -n "${GATE_PULL_HEAD:-}" ] && [ "$(get_parent 2)" = "$GATE_PULL_HEAD" ]; then
		get_parent 1 # of GitHub's test merge commit; the event's base can be older
	elif [ -n "${GATE_PULL_BASE:-}" ]; then
		echo "$GATE_PULL_BASE"
	else
		case ${GATE_BEFORE:-} in
		*[!0]*) echo "$GATE_BEFORE" ;;
		*) get_parent 1 ;; # a new branch, or no push at all
		esac
	fi
}

# resolve_commit prints the commit that $1 names, and fetches it if the clone lacks it.
resolve_commit() {
	if git rev-parse --quiet --verify --end-of-options "$1^{commit}"; then
		return
	fi
	depth_flag=
	if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
		depth_flag=--depth=1 # this flag would truncate the history of a full clone
	fi
	git fetch --quiet --no-tags ${depth_flag:+"$depth_flag"} -- origin "${1#origin/}" && git rev-parse 'FETCH_HEAD^{commit}'
}

# deepen_history fetches the commits between $1 and $2, for their trailers and for --bisect.
deepen_history() {
	for depth in 20 200 2000; do
		shallow_file=$(git rev-parse --git-path shallow)
		if [ ! -f "$shallow_file" ] || ! git rev-list "$1..$2" | grep -qFf "$shallow_file"; then
			return 0
		fi
		git fetch --quiet --no-tags --deepen=$depth -- origin "$1" "$2" || return 0 # regress says what it lacks
	done
}

if [ -n "${GATE_MAIN:-}" ]; then
	[ -z "${GATE_BENCH:-}${GATE_PACKAGES:-}" ] || exit_with_error "the input main ($GATE_MAIN) compares pools, and cannot be combined with bench or packages"
	set -- "$@" --main="$GATE_MAIN" -- ${GATE_SUITE:+"$GATE_SUITE"}
else
	[ -z "${GATE_SUITE:-}" ] || exit_with_error "suite needs main, the package that calls harness.Main; got suite $GATE_SUITE and no main"
	# shellcheck disable=SC2086 # a list of words, and set -f disables their expansion as globs
	set -- "$@" --bench="${GATE_BENCH:-.}" -- ${GATE_PACKAGES:-./...} ${GATE_TEST_FLAGS:-}
fi

if [ "${GITHUB_EVENT_NAME:-}" = pull_request_target ]; then
	exit_with_error "pull_request_target checks out the base, which would be compared with itself, and would give a fork's code your secrets. Use the event pull_request"
fi
command -v go >/dev/null || exit_with_error "go is not on the PATH; run actions/setup-go first"
git rev-parse --git-dir >/dev/null 2>&1 || trust_checkout
git rev-parse --verify --quiet HEAD >/dev/null || exit_with_error "there is no git repository here; run actions/checkout first"
base_ref=${GATE_BASE:-$(get_default_base)}
[ -n "$base_ref" ] || exit_with_error "this is the first commit, so there is no base to compare with"
base=$(resolve_commit "$base_ref") || exit_with_error "cannot fetch the base $base_ref; set one with the input base, or check out with fetch-depth: 0"
head=$(resolve_commit "${GATE_HEAD:-HEAD}") || exit_with_error "cannot fetch the head $GATE_HEAD"
deepen_history "$base" "$head"
# A shallow clone may still lack the merge base. The pull request's test merge contains its base anyway.
base=$(git merge-base "$base" "$head" || echo "$base")

# In a subshell, so that the repository is still built with its own Go and settings.
# GOTOOLCHAIN=auto lets go fetch the version that poolbench needs, if it is older.
(
	cd "$(dirname "$0")/.."
	unset GOOS GOARCH GOROOT GOEXPERIMENT
	GOTOOLCHAIN=auto GOWORK=off GO111MODULE=on GOFLAGS=-trimpath CGO_ENABLED=0 go build -buildvcs=false -o "$temp_directory/" ./cmd/...
) || exit_with_error "cannot build poolbench, which requires Go 1.21 or later on the PATH"

output_directory=$temp_directory/results
if [ -n "${GITHUB_OUTPUT:-}" ]; then
	printf 'results=%s\nprograms=%s\n' "$output_directory" "$temp_directory" >>"$GITHUB_OUTPUT"
fi
case ${GATE_BISECT:-false} in
true) set -- --bisect "$@" ;;
false) ;;
*) exit_with_error "the input bisect must be true or false, got $GATE_BISECT" ;;
esac
# The runner must not take a benchmark's name or output for a workflow command.
resume_token=poolbench-$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$resume_token"
status=0
# shellcheck disable=SC2086 # GATE_OPTIONS is a list of words
"$temp_directory/poolbench" regress --base="$base..HEAD" --out="$output_directory" \
	${GATE_THRESHOLD:+"--threshold=$GATE_THRESHOLD"} ${GATE_BUDGET:+"--budget=$GATE_BUDGET"} \
	${GATE_METRICS:+"--metrics=$GATE_METRICS"} ${GATE_SKIP:+"--skip=$GATE_SKIP"} \
	${GATE_TAGS:+"--tags=$GATE_TAGS"} ${GATE_GENERATE:+"--generate=$GATE_GENERATE"} ${GATE_HEAD:+"--head=$head"} \
	${GATE_COUNT:+"--count=$GATE_COUNT"} ${GATE_PROCS:+"--procs=$GATE_PROCS"} ${GATE_TIMEOUT:+"--timeout=$GATE_TIMEOUT"} \
	${GATE_OPTIONS:-} "$@" 2>&1 || status=$?
echo "::$resume_token::"
if [ -n "${GITHUB_STEP_SUMMARY:-}" ]; then
	if [ -f "$output_directory/summary.md" ]; then
		cat "$output_directory/summary.md"
	else
		printf '## poolbench\n\nThe gate could not run. The log of its step says why.\n'
	fi >>"$GITHUB_STEP_SUMMARY"
fi
exit $status
