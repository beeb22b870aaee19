#!/bin/bash
# Shuffles the IEEE's register of network hardware makers, and shows the result.
# Usage: tools/demo.sh [BUILD_DIR]
set -eu

register=/usr/share/ieee-data/oui.csv
if [ ! -r $register ]; then
    echo "$register is missing; 'make deps' installs it" >&2
    exit 1
fi

PATH=$(realpath "${1:-build}"):$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
ln -s $register oui.csv

show() {
    printf '\n# %s\n$ %s\n' "$1" "$2"
    eval "$2"
}

show "Shuffle a real CSV file, with CRLF and quoted newlines, into 8 partitions by maker." \
    "faro partition -n 8 --by 'Organization Name' -o makers oui.csv"
show "See how even they are." \
    "faro inspect makers"
show "Read one partition, as a reducer would." \
    "faro cat makers -p 3 | head -n 4 | cut -c 1-100"
show "Check that every line came back." \
    "cmp <(faro cat makers | LC_ALL=C sort) <(LC_ALL=C sort oui.csv)"
echo "They are the same."
