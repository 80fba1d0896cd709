#!/bin/bash
# Checks advise on ten goals: scripts/advice-experiment.sh DIR [NUMBER...]
#
# Each recommendation runs again on new traffic, ten times as long as a sample that confirmed it.
# To check that it is not too large, so does the largest worker count that it exceeds by over 30%.
# That run should miss the goal even with a long queue, at the goal's load or else with the headroom.
#
# The tasks mostly wait, so the goals given as NUMBERs run in parallel. Without NUMBERs, all goals
# run, five at a time. The script needs jq.
set -euo pipefail

goals=(
	''
	'--workload tail --rate 1000 --max-p99 50ms'
	'--workload sleep:10ms@p99=300ms --rate 300 --arrivals poisson --max-p99 20ms'
	'--workload sleep:20ms --rate 400 --burst 100 --max-p99 50ms'
	'--workload backend:10x20ms --rate 420 --arrivals poisson --max-p99 150ms'
	'--workload sleep:50ms@p99=250ms --rate 200 --arrivals poisson --queue none --max-p99 10ms'
	'--workload sleep:2ms-20ms --rate 800 --arrivals poisson --max-p99 5ms'
	'--workload sleep:5ms-50ms --rate 300 --burst 30 --arrivals poisson --max-p99 100ms'
	'--workload backend:8x5ms-25ms+sleep:10ms --rate 440 --arrivals poisson --deadline 250ms'
	'--workload cpu:100us+sleep:30ms@p99=100ms --rate 300 --arrivals poisson --on-full block --max-p99 10ms'
	'--trace hey.csv --max-p99 10ms'
)

mkdir -p "$1"
output_directory=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."
go build -o "$output_directory/" ./scripts/advice ./examples/service
go build -modfile=scripts/hey/go.mod -o "$output_directory/" github.com/rakyll/hey
cd "$output_directory"

# record_request_logs writes a short log for advise, and in the background one ten times as long.
record_request_logs() {
	exec 3< <(exec ./service -port 0)
	local service_pid=$! url
	read -r url <&3
	./hey -z 5s -c 40 -q 10 -o csv "$url" >hey.csv
	{
		./hey -z 50s -c 40 -q 10 -o csv "$url" >long.csv
		kill "$service_pid"
	} &
}

# measure_size runs the pool recommended for goal $1 with $2 workers at load factor $3, and prints
# whether that meets the goal.
measure_size() {
	local goal=${goals[$1]} p99_limit_ns=1e18 pool_flags
	[[ $goal =~ --max-p99\ ([0-9]+)ms ]] && p99_limit_ns=${BASH_REMATCH[1]}e6
	pool_flags=$(jq -r --argjson workers "$2" '"--pools \(.pool) --on-full \(.on_full) --queue \(
		if .queue < 1 then "none" elif .workers == $workers then .queue else 8192 end)\(
		if .max_wait_ns and .workers == $workers then " --max-wait \(.max_wait_ns)ns" else "" end)"' "$1.json")
	if [[ $goal != --trace* ]]; then
		pool_flags+=" --tasks $(jq -s 'map(select(.load == 1).tasks) | 10 * max' "$1/samples.jsonl")"
	fi
	# shellcheck disable=SC2046,SC2086 # these are lists of flags
	./advice run $(sed -E 's/--(max-p99|queue|on-full) [^ ]+//g; s/hey.csv/long.csv/' <<<"$goal") $pool_flags \
		--workers "$2" --load "$3" --count 1 --out "$1-with-$2-at-$3" >/dev/null 2>&1
	jq -r --argjson p99_limit_ns "$p99_limit_ns" '
		def to_ms: . / 1e5 | round / 10;
		(.status == "ok" and .latency.p99_ns <= $p99_limit_ns and .response_p99_ns <= (.deadline_ns // 1e18)
			and .rejected <= .tasks / 1000 and (.latency.behind | not)) as $meets_goal
		| "\(.workers) at \(.load)x \(if $meets_goal then "holds" else "misses" end) (wait \(.latency.p99_ns // 0 | to_ms) ms, total \(.response_p99_ns // 0 | to_ms) ms, \(.rejected) of \(.tasks) rejected)"
	' "$1-with-$2-at-$3/samples.jsonl"
}

# check_goal runs advise on goal $1, measures its recommendation, and prints the result.
check_goal() {
	local start_seconds=$SECONDS workers smaller_workers elapsed_seconds
	[[ ${goals[$1]} == --trace* ]] && record_request_logs
	# shellcheck disable=SC2086
	./advice advise ${goals[$1]} --json --out "$1" >"$1.json" 2>"$1.log" || {
		echo "$1: ${goals[$1]}: no recommendation"
		return
	}
	elapsed_seconds=$((SECONDS - start_seconds))
	wait
	workers=$(jq .workers "$1.json")
	smaller_workers=$(((workers * 10 - 1) / 13))
	measure_size "$1" "$workers" 1 >"$1.recommended" &
	measure_size "$1" "$smaller_workers" 1 >"$1.smaller"
	wait
	if grep -q holds "$1.smaller"; then
		measure_size "$1" "$smaller_workers" 1.1 >>"$1.smaller"
	fi
	jq -r --arg goal "$1: ${goals[$1]}" --arg elapsed_seconds "$elapsed_seconds" --arg recommended "$(<"$1.recommended")" --arg smaller "$(paste -sd ";" "$1.smaller")" '
		def is_close($a; $b; $min_tolerance): ($a - $b | fabs) <= ([$b / 10, $min_tolerance] | max);
		[.loads | group_by(.load)[] | select(length == 2)
			| is_close(.[0].p99_ns; .[1].p99_ns; 1e6) and is_close(.[0].response_p99_ns; .[1].response_p99_ns; 1e6) and is_close(.[0].goodput; .[1].goodput; 0)] as $agreed
		| "\($goal)\n  \(.pool), \(.workers) workers, queue \(.queue), headroom \(.headroom): \(.status) in \($elapsed_seconds) s",
		"  \($recommended)\n  \($smaller)\n  the simulation agrees at \($agreed | map(select(.)) | length) of \($agreed | length) measured loads"
	' "$1.json"
}

check_goals_in_parallel() {
	for number; do check_goal "$number" >"$number.txt" & done
	wait
	for number; do cat "$number.txt"; done
}

if (($# > 0)); then
	check_goals_in_parallel "$@"
else
	check_goals_in_parallel 1 2 3 4 5
	check_goals_in_parallel 6 7 8 9 10
fi
