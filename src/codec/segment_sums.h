/* The checksums that Spark keeps of each segment's stored bytes. */
#ifndef CODEC_SEGMENT_SUMS_H
#define CODEC_SEGMENT_SUMS_H

#include "base/bytes.h"
#include "faro.h"

struct segment_sums {
    faro_checksum kind; /* not FARO_CHECKSUM_NONE */
    uint64_t *values;
};

/* Gives each partition the checksum of no bytes. */
void segment_sums_reset(const struct segment_sums *sums, uint32_t partitions);
/* Extends a partition's checksum. `context` is the sums. */
void segment_sums_add(void *context, uint32_t partition, struct bytes stored);

/* Both advance the register, which is the inverse of the checksum. */
uint32_t crc32c_portable(uint32_t crc, struct bytes bytes);
uint32_t crc32c_avx2(uint32_t crc, struct bytes bytes);

#endif
