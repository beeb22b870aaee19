#!/bin/bash
# Unpacks packages of another architecture into a new directory, from this machine's apt sources.
# It needs no root, and leaves the machine's own apt and dpkg as they are.
# Usage: fetch-sysroot.sh ARCHITECTURE DIR PACKAGE...
set -euo pipefail

architecture=$1 sysroot=$(realpath --canonicalize-missing "$2")
shift 2
mkdir -p "$(dirname "$sysroot")"
work=$(mktemp -d "$sysroot.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial cache root/usr/lib
ln -s usr/lib root/lib

apt_get() {
    apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
        -o Dir::State::Lists="$work/lists" -o Dir::State::status=/dev/null \
        -o Dir::Cache="$work/cache" -o APT::Sandbox::User="$(id -un)" "$@"
}

apt_get update || echo "Going on with the package lists that there are." >&2
apt_get download "$@"
for deb in *.deb; do
    dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C root
done
# An absolute link would lead out of the sysroot.
find root -type l -lname '/*' | while read -r link; do
    ln --symbolic --force --relative --no-dereference "root$(readlink "$link")" "$link"
done
mv root "$sysroot"
