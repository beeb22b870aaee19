#!/bin/bash
# Fails if a folder under src/ includes a header of one that comes after it in LAYERS.
set -euo pipefail
cd "$(dirname "$0")/../src"

LAYERS=(base io codec sort record shuffle api serve jobs)

status=0
allowed=
for folder in */; do
    if [[ " ${LAYERS[*]} " != *" ${folder%/} "* ]]; then
        echo "src/$folder has no place in $0" >&2
        status=1
    fi
done
for layer in "${LAYERS[@]}"; do
    allowed+="${allowed:+|}$layer"
    if grep -rnP "^#include \"(?!($allowed)/).*/" "$layer" >&2; then
        echo "src/$layer may include only from: ${allowed//|/, }" >&2
        status=1
    fi
done
exit $status
