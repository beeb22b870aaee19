/*
 * Decoders of Parquet's packed integers. They can stop and go on anywhere, since a small page may
 * stand for millions of values. Their input is followed by SLACK_BYTES. False means damage.
 */
#ifndef FORMAT_PARQUET_INTEGER_READ_H
#define FORMAT_PARQUET_INTEGER_READ_H

#include "base/bytes.h"

/* Runs of one value, mixed with runs of bit-packed ones. Set `rest` and `bits`, up to 32. */
struct rle_decoder {
    struct bytes rest;
    unsigned bits;
    bool is_big_endian; /* as in the old encoding BIT_PACKED; `bits` is then 8 at most */

    uint64_t left;         /* in this run */
    const uint8_t *packed; /* NULL if the run repeats `value` */
    uint64_t bit_offset;
    uint32_t value;
};

/* For bytes that are all bit-packed, with no header. */
struct rle_decoder rle_decoder_of_packed(struct bytes packed, unsigned bits, bool is_big_endian);
bool rle_decode(struct rle_decoder *decoder, size_t count, uint32_t *out);
bool rle_skip(struct rle_decoder *decoder, size_t count);
/* Passes over `count` values if they are one run of `value`. False only says that they are not. */
bool rle_skip_run_of(struct rle_decoder *decoder, uint32_t value, size_t count);

/* DELTA_BINARY_PACKED. */
struct delta_decoder {
    struct bytes rest;
    uint64_t left; /* of all values */
    uint64_t value;
    bool has_begun; /* the first value is in the header */
    uint32_t miniblocks_per_block, values_per_miniblock;

    uint64_t least_delta;
    struct bytes widths; /* of this block's further miniblocks */
    const uint8_t *packed;
    uint64_t bit_offset;
    uint32_t bits, left_in_miniblock;
};

bool delta_decoder_start(struct delta_decoder *decoder, struct bytes encoded);
/* Writes little-endian integers of `width` bytes: 4 or 8. */
bool delta_decode(struct delta_decoder *decoder, size_t count, unsigned width, uint8_t *out);
/* What follows the values of a decoder that has just been started. */
bool delta_decoder_find_end(struct delta_decoder decoder, struct bytes *rest);

#endif
