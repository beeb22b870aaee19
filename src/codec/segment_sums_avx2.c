/* CRC32C by the instruction for it, which every processor with AVX2 has. */
#include "codec/segment_sums.h"

#ifdef __x86_64__
#include <immintrin.h>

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
