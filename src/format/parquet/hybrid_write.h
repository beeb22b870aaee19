/* Writes levels and dictionary codes in Parquet's hybrid of runs and packed bits. */
#ifndef FORMAT_PARQUET_HYBRID_WRITE_H
#define FORMAT_PARQUET_HYBRID_WRITE_H

#include "base/bytes.h"

#define HYBRID_WIDTH_MAX 24

/* The most that `count` numbers of `width` bits become. */
static inline size_t hybrid_bound(size_t count, unsigned width)
{
    return (count / 8 + 1) * (width + 1) + 8;
}

/* `width` is at least 1. The input and `out` are followed by SLACK_BYTES. They return the end. */
uint8_t *hybrid_put_levels(const uint8_t *levels, size_t count, unsigned width, uint8_t *out);
uint8_t *hybrid_put_codes(const uint32_t *codes, size_t count, unsigned width, uint8_t *out);

#endif
