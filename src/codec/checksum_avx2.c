#include "codec/checksum.h"

#ifdef __x86_64__
#define XXH_INLINE_ALL
#include <immintrin.h>
#include <xxhash.h>

uint64_t checksum_xxh3_avx2(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

/* Every processor with AVX2 has the instruction for CRC32C. */
uint32_t crc32c_avx2(uint32_t crc, struct bytes bytes)
{
    size_t at = 0;
    for (; at + 8 <= bytes.size; at += 8)
        crc = _mm_crc32_u64(crc, load_le64(bytes.data + at));
    for (; at < bytes.size; at++)
        crc = _mm_crc32_u8(crc, bytes.data[at]);
    return crc;
}
#endif
