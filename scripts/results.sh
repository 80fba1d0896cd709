#!/bin/sh
# Repeats published runs: scripts/results.sh [SUITE...]
#
# Each run replaces the one in results/ when it has finished. Until the last has, results/local/next
# holds their progress and a copy of the program, so the same command resumes them after any commit.
set -eu
staging_directory=results/local/next
[ $# -gt 0 ] || set -- headline grain policies full forkjoin scale overload billion
mkdir -p $staging_directory
[ -f $staging_directory/poolbench ] || cp bin/poolbench $staging_directory
for suite; do
	output_directory=$staging_directory/$suite
	[ ! -f "$output_directory.finished" ] || continue
	[ "$suite" != full ] || [ -f "$output_directory/check.json" ] || $staging_directory/poolbench check --out "$output_directory"
	$staging_directory/poolbench run "$suite" --out "$output_directory" --resume
	gzip -9n "$output_directory/samples.jsonl"
	rm "$output_directory/bench.txt" # poolbench report writes it again
	rm -rf "results/${suite:?}"
	mv "$output_directory" results/
	touch "$output_directory.finished"
done
rm -r $staging_directory
