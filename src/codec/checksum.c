#include "codec/checksum.h"

#define XXH_INLINE_ALL
#include <libdeflate.h>
#include <pthread.h>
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

#define CASTAGNOLI_REVERSED 0x82f63b78

/* tables[n][b] is the effect of the byte b followed by n zeroes. */
static uint32_t tables[8][256];

static void fill_tables(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (size_t n = 0; n < COUNT_OF(tables); n++) {
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (crc & 1 ? CASTAGNOLI_REVERSED : 0);
            tables[n][byte] = crc;
        }
    }
}

static uint32_t crc32c_portable(uint32_t crc, struct bytes bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    size_t at = 0;
    for (; at + 8 <= bytes.size; at += 8) {
        uint64_t word = load_le64(bytes.data + at) ^ crc;
        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            crc ^= tables[7 - i][(uint8_t)(word >> 8 * i)];
    }
    for (; at < bytes.size; at++)
        crc = crc >> 8 ^ tables[0][(uint8_t)crc ^ bytes.data[at]];
    return crc;
}

static uint32_t crc32c(uint32_t sum, struct bytes bytes)
{
#ifdef __x86_64__
    if (machine_has_avx2())
        return ~crc32c_avx2(~sum, bytes);
#endif
    return ~crc32c_portable(~sum, bytes);
}

void segment_sums_reset(const struct segment_sums *sums, uint32_t partitions)
{
    for (uint32_t i = 0; i < partitions; i++)
        sums->values[i] = sums->kind == FARO_CHECKSUM_ADLER32 ? 1 : 0;
}

void segment_sums_add(void *context, uint32_t partition, struct bytes stored)
{
    const struct segment_sums *sums = context;
    uint64_t *sum = &sums->values[partition];
    if (!stored.size)
        return;
    if (sums->kind == FARO_CHECKSUM_ADLER32)
        *sum = libdeflate_adler32(*sum, stored.data, stored.size);
    else if (sums->kind == FARO_CHECKSUM_CRC32)
        *sum = libdeflate_crc32(*sum, stored.data, stored.size);
    else
        *sum = crc32c(*sum, stored);
}
