/* XXH3 for long inputs, and Spark's checksums of segments, with the fastest code available. */
#ifndef CODEC_CHECKSUM_H
#define CODEC_CHECKSUM_H

#include "base/bytes.h"
#include "faro.h"

/* XXH3_64bits(). For short keys, inline xxhash.h instead. */
uint64_t checksum_xxh3(const void *data, size_t size);

struct segment_sums {
    faro_checksum kind; /* not FARO_CHECKSUM_NONE */
    uint64_t *values;
};

/* Gives each partition the checksum of no bytes. */
void segment_sums_reset(const struct segment_sums *sums, uint32_t partitions);
/* Extends a partition's checksum. `context` is the sums. */
void segment_sums_add(void *context, uint32_t partition, struct bytes stored);

/* In checksum_avx2.c. `crc` is the CRC register, which is the inverse of the checksum. */
uint64_t checksum_xxh3_avx2(const void *data, size_t size);
uint32_t crc32c_avx2(uint32_t crc, struct bytes bytes);

#endif
