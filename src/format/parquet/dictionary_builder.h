/* Numbers the distinct values of one column chunk, in the order in which they come. */
#ifndef FORMAT_PARQUET_DICTIONARY_BUILDER_H
#define FORMAT_PARQUET_DICTIONARY_BUILDER_H

#include "base/memory.h"
#include "format/parquet/plain_values.h"

/* Starts as zeroes. */
struct dictionary_builder {
    struct plain_values entries; /* a copy from earlier is what the dictionary held then */

    size_t bytes_max, count_max;
    unsigned slot_bits;
    struct region space;
    uint64_t *hashes;  /* of the entries; that of a number tells it from all others */
    uint32_t *offsets; /* likewise */
    uint32_t *slots;   /* open addressing: a code plus one, or 0 */
    uint8_t *seen;
};

/* What it holds, when its entries may take `bytes_max`. */
size_t dictionary_memory_bytes(size_t bytes_max);
/* Begins a new chunk. */
faro_status dictionary_reset(struct dictionary_builder *dictionary, struct budget *budget,
                             uint32_t width, size_t bytes_max);
/* Sets a code for each value. False if the dictionary has no room for them all. */
bool dictionary_encode(struct dictionary_builder *dictionary, const struct plain_values *values,
                       uint32_t *codes);
/* Replaces `values`, which have these codes, by one copy of each. */
void dictionary_keep_distinct(struct dictionary_builder *dictionary, const uint32_t *codes,
                              struct plain_values *values);

#endif
