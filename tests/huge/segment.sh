#!/bin/bash
# Writes one segment of over 4 GiB, with others before and behind it, and reads them all back.
# Usage: segment.sh FARO
set -euo pipefail
faro=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# A record is 100 numbers of ten digits, and its key is the first digit. No two records are alike.
records_of() {
    seq "${1}000000000" "${1}$([ "$1" = "$heavy" ] && echo 399999999 || echo 000000999)"
}
heavy=1

# So many partitions, with one worker, make the merge put all the input into one map.
for key in {1..9}; do records_of "$key"; done |
    "$faro" partition --format fixed:1100 --by 0+1 -n 131072 -S 256M --parallel 1 -T . -o out
indexes=(out/*.index)
[ ${#indexes[@]} = 1 ]

longest=0 farthest=0 keys=0
while read -r partition begin size; do
    key=$("$faro" cat out -p "$partition" | head -c 1 || true)
    "$faro" cat out -p "$partition" | cmp - <(records_of "$key")
    longest=$((size > longest ? size : longest)) farthest=$begin keys=$((keys | 1 << key))
done < <(od -An -v -w8 -tu8 --endian=big "${indexes[0]}" |
    awk '$1 > at { printf "%d %.0f %.0f\n", NR - 2, at, $1 - at } { at = $1 }')

[ "$keys" = $((2#1111111110)) ]
[ "$longest" -gt $((1 << 32)) ]
[ "$farthest" -gt $((1 << 32)) ]
"$faro" inspect --verify --no-keys out >/dev/null
echo "passed: a segment of $longest bytes, and one that starts at byte $farthest"
