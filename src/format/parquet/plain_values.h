/*
 * Values back to back, in Parquet's plain encoding, except that a boolean is a byte. They are
 * followed by SLACK_BYTES.
 */
#ifndef FORMAT_PARQUET_PLAIN_VALUES_H
#define FORMAT_PARQUET_PLAIN_VALUES_H

#include "base/bytes.h"

/* Before a value whose size varies. */
#define PLAIN_SIZE_BYTES 4

struct plain_values {
    uint8_t *data;
    size_t size, count;
    uint32_t width; /* 0 if it varies */
};

/* Moves *at past the value. */
static ALWAYS_INLINE struct bytes plain_take(const uint8_t **at, uint32_t width)
{
    struct bytes value = {*at, width};
    if (!width)
        value = (struct bytes){*at + PLAIN_SIZE_BYTES, load_le32(*at)};
    *at = value.data + value.size;
    return value;
}

/* `value` is followed by SLACK_BYTES. */
static ALWAYS_INLINE void plain_add(struct plain_values *values, struct bytes value)
{
    store_le32(values->data + values->size, value.size);
    values->size += values->width ? 0 : PLAIN_SIZE_BYTES;
    copy_loosely(values->data + values->size, value.data, value.size);
    values->size += value.size;
    values->count++;
}

#endif
