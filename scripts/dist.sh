#!/bin/sh
# Packages the program for each GOOS/GOARCH in TARGETS, into the directory DIST.
# The arguments are the build command.
set -eu
output_directory=${DIST:-dist}
for target in ${TARGETS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}; do
	export GOOS="${target%/*}" GOARCH="${target#*/}"
	archive_name=poolbench-$GOOS-$GOARCH
	mkdir -p "$output_directory/$archive_name"
	"$@" -o "$output_directory/$archive_name/" ./cmd/poolbench
	cp -R README.md docs "$output_directory/$archive_name/"
	tar -C "$output_directory" -czf "$output_directory/$archive_name.tar.gz" "$archive_name"
	rm -r "${output_directory:?}/$archive_name"
	echo "$output_directory/$archive_name.tar.gz"
done
