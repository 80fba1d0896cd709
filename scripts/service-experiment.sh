#!/bin/bash
# Checks advise on real services: scripts/service-experiment.sh DIR [SHAPE...]
#
# Each service writes a log under load. advise sizes a pool from that log, and the service is rebuilt with the
# generated code. Its goodput and p99 response time are then compared with advise's table. The script needs jq.
# For the shape postgres it starts a server of Debian's package postgresql, which listens only on a Unix socket.
set -euo pipefail

# The requests a second, the deadline, and the flags of advise.
declare -A services=(
	[io]='300 150ms'
	[cpu]='200 100ms --duration-column none --workload cpu:2ms'
	[backend]='400 250ms --backend-capacity 20'
	[fan-out]='70 300ms --duration-column none --workload backend:40x10ms-30ms --fan-out 5-20'
	[postgres]='240 300ms --backend-capacity 12 --class path=/report,fan-out=8 --class path=/search,fan-out=2 --class path=/item'
	[tail]='400 800ms'
)

mkdir -p "$1"
output_directory=$(cd "$1" && pwd)
shift
(($# > 0)) || set -- io cpu backend fan-out tail postgres
cd "$(dirname "$0")/.."
go build -o "$output_directory/poolbench" ./cmd/poolbench
cp go.mod go.sum scripts/testdata/service/*.go "$output_directory"
go get -modfile="$output_directory/go.mod" github.com/lib/pq@v1.12.3

# build_service PROGRAM FILE...
build_service() {
	go build -modfile="$output_directory/go.mod" -o "$output_directory/$1" "$output_directory"/{service,postgres}.go "${@:2}"
}

start_postgres() {
	programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | tail -1) as_owner=(env -C /)
	[[ -x $programs/initdb ]] || { echo "found no PostgreSQL server; run apt-get install postgresql" >&2 && exit 1; }
	PGHOST=$(mktemp -d)
	export PGHOST PGUSER=postgres PGDATABASE=postgres
	if ((EUID == 0)); then # the server refuses to run as root
		chown postgres "$PGHOST"
		as_owner+=(runuser -u postgres --)
	fi
	"${as_owner[@]}" "$programs/initdb" --auth=trust --username=postgres "$PGHOST/data" >/dev/null
	trap '"${as_owner[@]}" "$programs/pg_ctl" --silent -D "$PGHOST/data" -m immediate stop; rm -rf "$PGHOST"' EXIT
	"${as_owner[@]}" "$programs/pg_ctl" --silent -D "$PGHOST/data" -l "$PGHOST/log" -o "-c listen_addresses= -k $PGHOST" start
}

# measure_service PROGRAM LOAD SLOWDOWN prints each route's path, goodput and p99, and writes the service's log.
measure_service() {
	local url service_pid
	exec 3< <(exec "$output_directory/$1" -shape "$shape" -slowdown "$3" 2>"$output_directory/$1.log")
	service_pid=$!
	read -r url <&3
	"$output_directory/nopool" -url "$url" -shape "$shape" -rate $((rate * $2)) -deadline "$deadline" -length "$length"
	kill "$service_pid"
}

build_service nopool "$output_directory/nopool.go"
echo "| service | advice | condition | route | goodput in the table | measured | p99 in the table, ms | measured |"
echo "| --- | --- | --- | --- | --: | --: | --: | --: |"
for shape; do
	read -r rate deadline flags <<<"${services[$shape]}"
	length=8s
	if [[ $shape == postgres ]]; then
		length=58s # with the warm-up, a minute
		start_postgres
	fi
	measure_service nopool 1 1 >/dev/null
	advice=$output_directory/$shape.json start_seconds=$SECONDS
	# shellcheck disable=SC2086 # a list of flags
	"$output_directory/poolbench" advise --trace "$output_directory/nopool.log" --deadline "$deadline" $flags --out "$output_directory/$shape-advice" >"$output_directory/$shape.txt" 2>/dev/null
	cp "$output_directory/$shape-advice/advice.json" "$advice"
	setup=$(jq -r --arg seconds $((SECONDS - start_seconds)) '"\(.pool), \(.workers) workers, queue \(.queue), MaxWait \((.max_wait_ns // 0) / 1e6) ms, \(.status) in \($seconds) s"' "$advice")
	jq -r '.code, if .class_limit then "func init() { doAllByPath[\(.classes[.class_limit.class].name | ltrimstr("path=") | tojson)] = DoAllLimited[int] }" else empty end' "$advice" |
		sed 's/^func main()/func runExample()/' >"$output_directory/pool.go"
	build_service pooled "$output_directory/pool.go"
	for condition in '1 1' '3 1' '1 3'; do
		read -r load slowdown <<<"$condition"
		measure_service pooled "$load" "$slowdown" | while read -r path goodput p99; do
			jq -r --arg prefix "| $shape | $setup | load $load, slowdown $slowdown" --argjson load "$load" --argjson slowdown "$slowdown" --arg path "$path" --arg goodput "$goodput" --arg p99 "$p99" '
				(.busiest_minute // .loads + .slowdowns | map(select(.load == $load and (.slowdown // 1) == $slowdown)) | last) as $point
				| (($point.classes // [] | .[] | select(.name == "path=" + $path)) // $point) as $row
				| "\($prefix) | \($path) | \($row.goodput * 10 | round / 10) | \($goodput) | \($row.response_p99_ns / 1e5 | round / 10) | \($p99) |"' "$advice"
		done
	done
done
