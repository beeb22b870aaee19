/* libFuzzer's entry. FUZZ_TARGET names the target. */
#include <stdlib.h>

#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct fuzz_target *target;
    if (!target) {
        const char *name = getenv("FUZZ_TARGET");
        target = fuzz_targets;
        while (name && target->name && strcmp(target->name, name) != 0)
            target++;
        require(name && target->name);
    }
    target->run((struct bytes){data, MIN(size, FUZZ_INPUT_BYTES)});
    return 0;
}
