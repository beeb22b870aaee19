#!/bin/bash
# Checks the structure of the product: that folders include each other in one direction only, that
# no modules include each other in a circle, and that a struct's name means one struct.
# Usage: check-layers.sh [ROOT], where ROOT holds src/ and tools/faro/.
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"

# A folder of src/ may include itself and those before it.
LAYERS=(base codec sort io format key runtime spill merge dataset source sink ops jobs serve api)
# The same for the folders of src/serve.
SERVE_LAYERS=(transport auth fetch push session client)

mapfile -t files < <(find src tools/faro -name '*.[ch]' | sort)

# Each check prints its complaints, and nothing if it has none.

check_order() {
    local folder layer allowed=
    for folder in src/*/; do
        [[ " ${LAYERS[*]} " == *" $(basename "$folder") "* ]] ||
            echo "$folder has no place in the order of folders"
    done
    for layer in "${LAYERS[@]}"; do
        allowed+="${allowed:+|}$layer"
        if [[ -d src/$layer ]] && grep -rnP "^#include \"(?!($allowed)/).*/" "src/$layer"; then
            echo "src/$layer may include only from: ${allowed//|/, }"
        fi
    done
}

check_serve_order() {
    local folder layer allowed=
    [[ -d src/serve ]] || return 0
    for folder in src/serve/*/; do
        [[ " ${SERVE_LAYERS[*]} " == *" $(basename "$folder") "* ]] ||
            echo "$folder has no place in the order of folders"
    done
    for layer in "${SERVE_LAYERS[@]}"; do
        allowed+="${allowed:+|}$layer"
        if [[ -d src/serve/$layer ]] &&
            grep -rnP "^#include \"serve/(?!($allowed)/).*/" "src/serve/$layer"; then
            echo "src/serve/$layer may include only from: ${allowed//|/, }"
        fi
    done
}

# Prints "includer included" for each include. x.c and x.h are one module, x.
list_includes() {
    local file name
    awk -F'"' '/^#include "/ { print FILENAME, $2 }' "${files[@]}" | while read -r file name; do
        if [[ -e ${file%/*}/$name ]]; then
            echo "${file%.?} ${file%/*}/${name%.?}"
        elif [[ -e src/$name ]]; then
            echo "${file%.?} src/${name%.?}"
        fi
    done
}

check_circles() {
    { list_includes | LC_ALL=C tsort >/dev/null || true; } 2>&1 |
        sed 's/.*contains a loop.*/these include each other in a circle:/; s/^tsort:/ /'
}

check_struct_names() {
    { grep -HoP '\b(struct|union) \K\w+(?= \{)' "${files[@]}" || true; } | awk -F: '
        { count[$2]++; places[$2] = places[$2] " " $1 }
        END {
            for (name in count)
                if (count[name] > 1)
                    print "struct " name " is defined more than once:" places[name]
        }' | sort
}

complaints=$(check_order && check_serve_order && check_circles && check_struct_names)
if [[ $complaints ]]; then
    echo "$complaints" >&2
    exit 1
fi
