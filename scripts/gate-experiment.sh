#!/bin/sh
# Measures the gate on real runs, in a temporary clone of HEAD: how often it detects
# an injected slowdown, and how often it fails a harmless edit.
#
#   scripts/gate-experiment.sh [pool] [one] [twelve] [benchstat]
#
# one and twelve gate that many benchmarks of testdata/everyday. benchstat is the
# alternative: go test -bench on each side in turn, for ROUNDS rounds.
# PLANTED and HARMLESS are the numbers of runs with each kind of change.
set -eu
: "${PLANTED:=10}" "${HARMLESS:=20}" "${ROUNDS:=80}"
[ $# -gt 0 ] || set -- pool one twelve benchstat
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
git clone --quiet . "$temp_directory/clone"
cd "$temp_directory/clone"
export GOFLAGS=-trimpath CGO_ENABLED=0 # as make does, to share its build cache
make -s build
module=scripts/testdata/everyday

# slow_down_index makes $1 percent of the calls of Index do their work twice.
slow_down_index() {
	sed -i.old "s/repeatedPercent = .*/repeatedPercent = $1/" $module/everyday.go
	rm $module/everyday.go.old
}

# The gate_ functions make the change $1 for run number $2, and run regress on it.
gate_pool() {
	if [ "$1" = planted ]; then scripts/plant.sh slow:5:20000; else scripts/plant.sh harmless; fi
	bin/poolbench regress --verbose --base HEAD --pools channel --workload cpu:1us --tasks 20000 --workers 2 --threshold 2% --budget 60s
}

gate_one() { gate_benchmarks "$1" "$2" 3 --bench Index --threshold 1% --budget 27s; }

gate_twelve() { gate_benchmarks "$1" "$2" 8 --bench . --budget 55s; }

gate_benchmarks() {
	if [ "$1" = planted ]; then
		slow_down_index "$3"
	else
		printf '\nfunc init() { _ = strings.Repeat(strconv.Quote("%s"), %s) }\n' "$2" "$2" >>$module/everyday.go
	fi
	shift 3
	bin/poolbench regress --verbose --base HEAD ./$module --metrics sec/op --out "$(mktemp -d "$temp_directory/out.XXXXXX")" "$@"
}

# print_row KIND CHANGE RUN_COUNT runs the gate RUN_COUNT times, and prints a row of the table.
print_row() {
	failed_count=0 undecided_count=0 start_seconds=$(date +%s)
	for run in $(seq "$3"); do
		git checkout --quiet .
		status=0
		"gate_$1" "$2" "$run" >"$temp_directory/verdict" 2>"$temp_directory/log" || status=$?
		grep -q ' sec/op ' "$temp_directory/verdict" || { cat "$temp_directory/log" >&2 && exit 2; }
		[ $status = 0 ] || failed_count=$((failed_count + 1))
		count=$(sed -n '$s/.* \([0-9][0-9]*\) undecided.*/\1/p' "$temp_directory/verdict" | grep . || sed -n '$s/^\([0-9]*\) undecided.*/\1/p' "$temp_directory/verdict")
		undecided_count=$((undecided_count + ${count:-0}))
		echo "$1, $2, exit $status: $(grep -A1 -E '^(Index|channel)' "$temp_directory/verdict" | grep sec/op) $(tail -1 "$temp_directory/verdict")" >&2
	done
	[ "$3" = 0 ] || echo "| $1 | $2 | $3 | $failed_count | $undecided_count | $((($(date +%s) - start_seconds) / $3)) s |"
}

# print_benchstat_rows prints how often benchstat shows Index to be slower, in windows of consecutive rounds.
print_benchstat_rows() {
	go build -o "$temp_directory/benchstat" golang.org/x/perf/cmd/benchstat
	for percent in 0 3 8; do
		slow_down_index $percent
		go test -C $module -c -o "$temp_directory/$percent.test"
	done
	for _ in $(seq "$ROUNDS"); do
		for percent in 0 3 8; do
			"$temp_directory/$percent.test" -test.bench Index | grep ^Benchmark >>"$temp_directory/$percent.txt"
		done
	done
	for percent in 3 8; do
		for count in 6 10 20 40; do
			window_count=0 detected_count=0
			for first in $(seq 1 4 $((ROUNDS - count + 1))); do
				sed -n "$first,$((first + count - 1))p" "$temp_directory/0.txt" >"$temp_directory/old"
				sed -n "$first,$((first + count - 1))p" "$temp_directory/$percent.txt" >"$temp_directory/new"
				window_count=$((window_count + 1))
				if "$temp_directory/benchstat" "$temp_directory/old" "$temp_directory/new" | grep -q '^Index.* +[0-9]'; then
					detected_count=$((detected_count + 1))
				fi
			done
			echo "| benchstat, $count rounds | $percent% | $window_count | $detected_count | | $((2 * count)) s a benchmark |"
		done
	done
}

echo "| kind | change | runs | failed | figures undecided | time a run |"
echo "| --- | --- | --: | --: | --: | --: |"
for kind; do
	if [ "$kind" = benchstat ]; then
		print_benchstat_rows
	else
		print_row "$kind" planted "$PLANTED"
		print_row "$kind" harmless "$HARMLESS"
	fi
done
