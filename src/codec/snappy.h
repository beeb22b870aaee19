/*
 * Snappy's raw format, which is most of the work on a usual Parquet file. The library decodes it
 * half as fast, and would load the C++ runtime into every job.
 *
 * Inputs and outputs are followed by SLACK_BYTES.
 */
#ifndef CODEC_SNAPPY_H
#define CODEC_SNAPPY_H

#include "base/bytes.h"

/* False unless `stored` is sound, and gives exactly `size` bytes. */
bool snappy_decompress(struct bytes stored, uint8_t *out, size_t size);
/* `out` holds a sixth more than `plain`, and 32 bytes. Returns the size. */
size_t snappy_compress(struct bytes plain, uint8_t *out);

#endif
