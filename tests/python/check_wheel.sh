#!/bin/bash
# Installs the Python package outside the checkout, from a wheel and from a git URL, and uses it.
# Usage: check_wheel.sh PYTHON WHEEL CHECKOUT
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
"$1" -m venv env

# Usage: try NAME REQUIREMENT
try() {
    env/bin/pip install --quiet --no-index --no-cache-dir --disable-pip-version-check \
        --target "$1" "$2"
    if ldd "$1/faro/_native.abi3.so" | grep '=>' | grep -vE "$work/$1/|lib(c|m)\.so|ld-linux"; then
        echo "the package needs those libraries from outside itself" >&2
        exit 1
    fi
    test -e "$1/faro/py.typed"
    grep -qr Jansson "$1"/faro-*.dist-info/licenses

    # Each suffix takes another of the bundled libraries.
    PYTHONPATH=$1 env/bin/python - <<'END'
import faro

lines = [b"%d\n" % n for n in range(10000)]
open("in", "wb").writelines(lines)
for suffix in "gz", "zst", "xz", "bz2", "lz4":
    faro.shuf("in", output=f"mixed.{suffix}")
    assert list(faro.sort(f"mixed.{suffix}", by="1:n")) == lines
parts = faro.partition("in", partitions=4, output="parts", force=True)
assert sorted(parts.read()) == sorted(lines)
END
    echo "Installed the Python package from $1: it runs jobs, and needs only libc."
}

try wheel "$2"
# The wheel is optimised. This build is quicker.
CFLAGS=-O0 try git "git+file://$3"
