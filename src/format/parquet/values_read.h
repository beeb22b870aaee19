/* Decodes the values of a column's pages, in every encoding. Nulls are not among them. */
#ifndef FORMAT_PARQUET_VALUES_READ_H
#define FORMAT_PARQUET_VALUES_READ_H

#include "base/memory.h"
#include "format/parquet/constants.h"
#include "format/parquet/integer_read.h"
#include "format/row_schema.h"

/* The most values that are decoded in one call. Their rows then stay in the cache. */
#define DECODE_COUNT_MAX 512
/* About the most that a column copies in one call. */
#define DECODE_COPY_BYTES (16 * KIB)

/* A cell of varying size that is not in its row yet: varint(level + size), then the bytes. */
struct pending_cell {
    const uint8_t *data;
    uint32_t size, level;
};

/* Set the first two fields and zero the rest. */
struct value_decoder {
    struct budget *budget;
    const struct row_leaf *leaf;

    struct region dictionary; /* its page, then the offset of each entry if their sizes vary */
    const uint32_t *entry_at;
    uint32_t entry_count, longest_entry_bytes;

    enum page_encoding encoding;
    size_t usual_bytes; /* of this page's values: the greatest, unless they lie in it whole */
    size_t most_at_once;
    struct bytes rest;
    struct rle_decoder indices;
    struct delta_decoder numbers, prefixes;
    size_t stream_bytes, stream_at; /* of BYTE_STREAM_SPLIT */
    struct region joined;           /* of DELTA_BYTE_ARRAY: the last call's values */
    struct bytes previous;          /* the last of those */
};

void value_decoder_free(struct value_decoder *decoder);

/* What a dictionary's page of `size` bytes needs, with its offsets. */
size_t dictionary_bytes(const struct row_leaf *leaf, size_t size, uint32_t count);
/* Takes the page that the caller has put in decoder->dictionary, which is that large. */
faro_status values_use_dictionary(struct value_decoder *decoder, size_t size, uint32_t count);

/* `encoded` holds `most_count` values at most, stays in place and is followed by SLACK_BYTES. */
faro_status values_start(struct value_decoder *decoder, enum page_encoding encoding,
                         struct bytes encoded, uint32_t most_count);

/*
 * These take `count` values, up to `most_at_once`. What they point to lasts until the next call.
 * Values of fixed width come end to end, in the page or in `space`, which has room for them.
 */
faro_status values_take_fixed(struct value_decoder *decoder, size_t count, uint8_t *space,
                              const uint8_t **values);
faro_status values_take_varying(struct value_decoder *decoder, size_t count,
                                struct pending_cell *cells);
faro_status values_skip(struct value_decoder *decoder, size_t count);

#endif
