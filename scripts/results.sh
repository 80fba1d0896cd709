#!/bin/sh
# Repeats the published runs. They are written to results/local/next, where a second
# call resumes the first, and replace those in results/ only when all have finished.
set -eu
staging_directory=results/local/next
suites="grain full forkjoin policies overload scale headline billion"
[ -f $staging_directory/full/check.json ] || bin/poolbench check --out $staging_directory/full
for suite in $suites; do
	bin/poolbench run "$suite" --out "$staging_directory/$suite" --resume
done
for suite in $suites; do
	rm -rf "results/$suite"
	mv "$staging_directory/$suite" results/
	gzip -9n "results/$suite/samples.jsonl"
	rm "results/$suite/bench.txt" # poolbench report writes it again
done
rmdir $staging_directory
