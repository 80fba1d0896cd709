#!/bin/sh
# Runs benchstat across the pools of one run (OUT, or else the latest local one),
# or between two runs (OLD and NEW). Arguments go to benchstat.
set -eu

exit_with_error() {
	printf 'make stat: %s\n' "$1" >&2
	exit 2
}

# get_bench_file prints the path of the benchmark results of $1, a run directory or a file.
# It checks that there are some, because benchstat exits 0 on a missing file.
get_bench_file() {
	file=$1
	if [ -f "$file/run.json" ] && [ ! -f "$file/bench.txt" ]; then
		go run ./cmd/poolbench report -- "$file" >/dev/null
	fi
	[ -d "$file" ] && file=$file/bench.txt
	grep -qs '^Benchmark' -- "$file" || exit_with_error "$file contains no benchmark results"
	printf '%s' "$file"
}

if [ -z "${OLD:-}${NEW:-}${OUT:-}" ]; then
	for run_directory in results/local/[0-9]*; do
		[ -f "$run_directory/bench.txt" ] || [ -d "$run_directory/head" ] && OUT=$run_directory
	done
	[ -n "${OUT:-}" ] || exit_with_error "there is no run in results/local; try make bench"
fi
if [ -z "${OLD:-}${NEW:-}" ] && [ -d "$OUT/head" ]; then # the two sides of regress
	OLD=$OUT/base NEW=$OUT/head
fi

if [ -n "${OLD:-}${NEW:-}" ]; then
	if [ -z "${OLD:-}" ] || [ -z "${NEW:-}" ]; then exit_with_error "set both OLD and NEW, got OLD='${OLD:-}' and NEW='${NEW:-}'"; fi
	old_file=$(get_bench_file "$OLD")
	new_file=$(get_bench_file "$NEW")
	exec go tool benchstat -ignore cpu,goos,goarch "$@" "old=$old_file" "new=$new_file"
fi
run_file=$(get_bench_file "$OUT")
exec go tool benchstat -col /pool -ignore .file "$@" "run=$run_file"
