#!/bin/bash
# Checks advise on real services: scripts/service-experiment.sh DIR [SHAPE...]
#
# Each service writes a log under load. advise sizes a pool from that log, and the service is rebuilt with the
# generated code. Its goodput and p99 response time are then compared with advise's table. The script needs jq.
set -euo pipefail

# The requests a second, the deadline, and the flags of advise.
declare -A services=(
	[io]='300 150ms'
	[cpu]='200 100ms --duration-column none --workload cpu:2ms'
	[backend]='400 250ms --backend-capacity 20'
	[fan-out]='70 300ms --duration-column none --workload backend:40x10ms-30ms --fan-out 5-20'
	[tail]='400 800ms'
)

mkdir -p "$1"
output_directory=$(cd "$1" && pwd)
shift
(($# > 0)) || set -- io cpu backend fan-out tail
cd "$(dirname "$0")/.."
source_file=scripts/testdata/service/service.go
go build -o "$output_directory/poolbench" ./cmd/poolbench
go build -o "$output_directory/nopool" $source_file scripts/testdata/service/nopool.go

# measure_service PROGRAM LOAD SLOWDOWN prints the goodput and the p99, and writes the service's log.
measure_service() {
	local url service_pid
	exec 3< <(exec "$output_directory/$1" -shape "$shape" -slowdown "$3" 2>"$output_directory/$1.log")
	service_pid=$!
	read -r url <&3
	"$output_directory/nopool" -url "$url" -rate $((rate * $2)) -deadline "$deadline"
	kill "$service_pid"
}

echo "| service | advice | condition | goodput in the table | measured | p99 in the table, ms | measured |"
echo "| --- | --- | --- | --: | --: | --: | --: |"
for shape; do
	read -r rate deadline flags <<<"${services[$shape]}"
	measure_service nopool 1 1 >/dev/null
	advice=$output_directory/$shape.json start_seconds=$SECONDS
	# shellcheck disable=SC2086 # a list of flags
	"$output_directory/poolbench" advise --trace "$output_directory/nopool.log" --deadline "$deadline" $flags --json --out "$output_directory/$shape-advice" >"$advice" 2>/dev/null
	setup=$(jq -r --arg seconds $((SECONDS - start_seconds)) '"\(.pool), \(.workers) workers, queue \(.queue), MaxWait \((.max_wait_ns // 0) / 1e6) ms, \(.status) in \($seconds) s"' "$advice")
	cp $source_file "$output_directory/service.go"
	jq -r .code "$advice" | sed 's/^func main()/func runExample()/' >"$output_directory/pool.go"
	go build -o "$output_directory/pooled" "$output_directory/service.go" "$output_directory/pool.go"
	for condition in '1 1' '3 1' '1 3'; do
		read -r load slowdown <<<"$condition"
		read -r goodput p99 <<<"$(measure_service pooled "$load" "$slowdown")"
		jq -r --arg prefix "| $shape | $setup | load $load, slowdown $slowdown" --argjson load "$load" --argjson slowdown "$slowdown" --arg goodput "$goodput" --arg p99 "$p99" '
			(.loads + .slowdowns | map(select(.load == $load and (.slowdown // 1) == $slowdown)) | last) as $row
			| "\($prefix) | \($row.goodput | round) | \($goodput) | \($row.response_p99_ns / 1e5 | round / 10) | \($p99) |"' "$advice"
	done
done
