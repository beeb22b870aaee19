#!/bin/bash
# Checks a build by another compiler or for another processor: against GNU's tools, and against the
# golden datasets, whose hashes and checksums must come out the same everywhere.
# Usage: smoke.sh BUILD_DIR [EMULATOR [ARGUMENT]...]
set -euo pipefail
export LC_ALL=C

build=$1 emulator=("${@:2}") golden=$(dirname "$0")/../data/golden-v1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

faro() {
    "${emulator[@]}" "$build/faro" "$@"
}

seq 200000 | awk '{ printf "%d\t\303\251%d\n", $1 * 7919 % 1000, $1 }' >"$work/in"
for memory in 64M 256K; do
    faro sort -S $memory -k1,1n "$work/in" | cmp - <(sort -k1,1n "$work/in")
    faro partition -S $memory -n 7 --by 1 --codec zstd --force -o "$work/out" "$work/in"
    faro cat "$work/out" | sort | cmp - <(sort "$work/in")
    faro reduce -S $memory --by 1 --count --sorted "$work/in" |
        cmp - <(cut -f 1 "$work/in" | sort | uniq -c | awk '{ print $2 "\t" $1 }')
done

for dataset in plain lz4 zstd gzip; do
    faro cat "$golden/$dataset" | cmp - "$golden/hashed.csv"
done
faro partition -n 4 --by name -o "$work/golden" "$golden/input.csv"
faro cat "$work/golden" | cmp - "$golden/hashed.csv"

nm --extern-only --defined-only "$build/libfaro.a" | awk 'NF == 3 { print $3 }' >"$work/exported"
grep -qx faro_version "$work/exported"
if grep -v ^faro_ "$work/exported"; then
    echo "libfaro.a exports those internal names" >&2
    exit 1
fi
test -s "$build/manual/faro-sort.1"
echo "$build works."
