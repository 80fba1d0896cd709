#!/bin/sh
# Injects a change into the channel pool of the checkout in the current directory,
# for the gate to detect or ignore. Use it only on a temporary clone.
#
#   harmless     code that changes nothing
#   slow:N:TASKS a pool that is given TASKS tasks by one submitter takes N% longer
#   memory       it uses 8 MiB more
#   alloc        it allocates once more for each task
#   deadlock     Close never returns
set -eu
file=impls/channel/channel.go
fields='' in_new='' in_submit='' in_close=''
case $1 in
harmless) fields='label string' in_new='p.label = time.Duration(cfg.Workers).String()' ;;
slow:*:*)
	spec=${1#slow:}
	# Padded, so that counting does not slow the workers as well.
	fields='_ [128]byte; start time.Time; submitted int' in_new='p.start = time.Now()'
	in_submit="if p.submitted++; p.submitted == ${spec#*:} { last := task; task = func() { for end := time.Since(p.start) * (100 + ${spec%:*}) / 100; time.Since(p.start) < end; {}; last() } }"
	;;
memory) fields='ballast []byte' in_new='p.ballast = make([]byte, 8<<20); for i := 0; i < len(p.ballast); i += 4096 { p.ballast[i] = 1 }' ;;
alloc) in_submit='inner := task; task = func() { inner() }' ;;
deadlock) in_close='select {}' ;;
*)
	echo "unknown change $1; expected harmless, slow:N:TASKS, memory, alloc or deadlock" >&2
	exit 2
	;;
esac
awk -v fields="$fields" -v in_new="$in_new" -v in_submit="$in_submit" -v in_close="$in_close" '
	{ print }
	/^\t"sync"$/ { print "\"time\""; match_count++ }
	/^\tgate +impls.Gate$/ { print fields; match_count++ }
	/^\tp := &Pool/ { print in_new; match_count++ }
	/^\terr = impls.ErrClosed$/ { print in_submit; match_count++ }
	/^func \(p \*Pool\) Close/ { print in_close; match_count++ }
	END {
		print "var _ time.Time"
		if (match_count != 5) {
			printf "%s has %d insertion points, expected 5\n", FILENAME, match_count >"/dev/stderr"
			exit 1
		}
	}
' $file >$file.new
mv $file.new $file
