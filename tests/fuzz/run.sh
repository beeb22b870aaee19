#!/bin/bash
# run.sh FUZZER TARGET SECONDS: fuzzes until TARGET has had that much CPU time, however busy the
# machine is. Its corpus, log and findings are kept beside FUZZER.
set -euo pipefail

fuzzer=$(realpath "$1") target=$2 wanted=$3
seeds=$(realpath "$(dirname "$0")/seeds/$target")
kept=$(dirname "$fuzzer")/$target
mkdir -p "$kept/corpus"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

spent=0 runs=0
while ((spent < wanted)); do
    # -timeout is wall time, and only has to tell a hang.
    if ! FUZZ_TARGET=$target /usr/bin/time -f '%U %S' -o "$kept/time" "$fuzzer" -max_len=4096 \
        -max_total_time=$((wanted - spent + 10)) -timeout=60 -print_final_stats=1 \
        -artifact_prefix="$kept/" "$kept/corpus" "$seeds" >"$kept/log" 2>&1; then
        tail -n 60 "$kept/log"
        echo "$target: a finding; once it is mended, add its input to $seeds"
        exit 1
    fi
    spent=$((spent + $(awk '{ print int($1 + $2) }' "$kept/time")))
    runs=$((runs + $(awk '/number_of_executed_units/ { print $2 }' "$kept/log")))
    echo "$target: $runs inputs in $spent s of CPU time, no finding"
done
