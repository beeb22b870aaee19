/* XXH3 over long stretches, with the widest vectors that the processor has. */
#ifndef CODEC_CHECKSUM_H
#define CODEC_CHECKSUM_H

#include "base/bytes.h"

/* XXH3_64bits(). For short keys, inline xxhash.h instead. */
uint64_t checksum_xxh3(const void *data, size_t size);

/* The path behind it. */
uint64_t checksum_xxh3_avx2(const void *data, size_t size);

#endif
