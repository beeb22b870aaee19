#!/bin/sh
# Installs those of the named Debian packages that are missing.
set -eu

if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Install your system's counterparts of: $*" >&2
    exit 1
fi

for package; do
    shift
    dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null |
        grep -qx installed || set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

apt_get() {
    set -- env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300 "$@"
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "There is no sudo here. Run 'make deps' as root." >&2
        exit 1
    fi
}

echo "Installing $*"
# One unreachable source fails the update, though the others may have all that we need.
apt_get update || echo "Going on with the package lists that there are." >&2
apt_get install --no-install-recommends "$@"
