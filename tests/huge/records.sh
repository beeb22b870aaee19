#!/bin/bash
# Deals over 2^32 records from a pipe into partitions, in turn, and checks where each one went.
# Usage: records.sh FARO
set -euo pipefail
faro=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# A record is one byte, and the input repeats seven of them, so each partition must get only its
# own. Seven does not divide 2^32: a record number that wrapped would deal the last 3% wrongly.
letters=(a b c d e f '\n')
each=$((((1 << 32) + (1 << 27)) / 7))
total=$((7 * each))

head -c "$total" < <(yes abcdef) |
    "$faro" partition --format fixed:1 --partitioner round-robin -n 7 --codec lz4 -S 256M -T . \
        --stats stats.json -o out

for partition in "${!letters[@]}"; do
    "$faro" cat out -p "$partition" |
        cmp - <(head -c "$each" /dev/zero | tr '\0' "${letters[partition]}")
done
grep -q "\"records_in\": $total," stats.json
grep -q "\"records_out\": $total," stats.json
"$faro" inspect --no-keys --json out >inspected.json
grep -Eq "\"records\": ?$total," inspected.json
echo "passed: $total records, each in the partition that its number gives"
