#!/bin/bash
# Installs faro in a directory outside the checkout, drops the sources, and uses what is left.
# Usage: install_from.sh git URL | tarball FILE | debs DIR
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The .deb files are optimised. These builds are quicker, and try a packager's own flags.
install_sources() {
    make -s -C source install PREFIX="$work/usr" LDCONFIG=: "$@"
    rm -rf source
}

from_git() {
    git clone --quiet "$1" source
    install_sources CFLAGS=-Og LDFLAGS=-Wl,-z,now
    readelf --dynamic usr/bin/faro usr/lib/libfaro.so | grep -c BIND_NOW | grep -qx 2
}

from_tarball() {
    mkdir source
    tar -xf "$1" -C source --strip-components 1
    install_sources CFLAGS=-O0 CPPFLAGS=-DNDEBUG
}

# Unpacked, so that it takes no root and changes no system.
from_debs() {
    local debs=("$1"/{faro,libfaro0,libfaro-dev}_*.deb) deb library
    apt-get --simulate --quiet=2 install "${debs[@]}" >/dev/null
    for deb in "${debs[@]}"; do
        dpkg-deb --extract "$deb" .
    done
    for library in $(readelf --dynamic usr/bin/faro | sed -n 's/.*NEEDED.*\[\(lib[a-z]*\).*/\1/p'); do
        library=${library/libbrotli*/libbrotli} # one package holds its encoder and its decoder
        dpkg-deb --field "${debs[0]}" Depends | grep -q "${library/%libm/libc}"
    done
    find . -name faro-serve.service | grep -q systemd/system
    export PKG_CONFIG_SYSROOT_DIR=$work
}

"from_$1" "$2"

seq 100000 >numbers
usr/bin/faro partition -n 8 -o out numbers
usr/bin/faro cat out | sort -n | cmp - numbers

libdir=$(dirname "$(find "$work/usr" -name libfaro.so)")
export PKG_CONFIG_LIBDIR=$libdir/pkgconfig
read -ra flags < <(pkg-config --cflags --libs faro)
cc usr/share/doc/faro/examples/sort_lines.c "${flags[@]}" -o shared
read -ra flags < <(pkg-config --static --cflags --libs faro)
cc usr/share/doc/faro/examples/sort_lines.c -static "${flags[@]}" -o static
LC_ALL=C sort numbers >sorted
for program in shared static; do
    LD_LIBRARY_PATH=$libdir ./$program <numbers | cmp - sorted
done
echo "Installed from $1: the command runs, and an example links and runs."
