#include "codec/checksum.h"

#ifdef __x86_64__
#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t checksum_xxh3_avx2(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}
#endif
