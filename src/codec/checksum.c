#include "codec/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/machine.h"

uint64_t checksum_xxh3(const void *data, size_t size)
{
#ifdef __x86_64__
    if (machine_has_avx2())
        return checksum_xxh3_avx2(data, size);
#endif
    return XXH3_64bits(data, size);
}
