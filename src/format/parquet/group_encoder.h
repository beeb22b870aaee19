/*
 * Encodes row groups: a chunk for each column, of a dictionary page if that pays, and data pages.
 * One thread uses an encoder at a time.
 *
 * A group's bytes do not depend on their place in the file. What the footer must say of them is
 * kept as a *summary*: a struct group_summary, then for each column a struct chunk_summary followed
 * by a struct page_summary for each data page.
 */
#ifndef FORMAT_PARQUET_GROUP_ENCODER_H
#define FORMAT_PARQUET_GROUP_ENCODER_H

#include "format/parquet/dictionary_builder.h"
#include "format/parquet/row_blocks.h"

struct group_summary {
    uint64_t offset; /* in the file; set by whoever places the group */
    uint64_t row_count;
    uint64_t stored_bytes, plain_bytes; /* after compression and before, with the pages' headers */
};

struct chunk_summary {
    uint64_t stored_bytes, plain_bytes;
    uint32_t dictionary_bytes;             /* as stored; 0 if there is no such page */
    uint32_t page_count, coded_page_count; /* of data pages; the first ones use the dictionary */
};

struct page_summary {
    _Alignas(uint64_t) uint32_t stored_bytes;
    uint32_t row_count, level_count, null_count;
    struct value_bounds bounds;
};

struct group_encoder {
    /* Each group is added to these two, and the owner empties them. */
    struct packer out, summaries;

    const struct write_plan *plan;
    const _Atomic bool *cancelled;
    struct row_blocks blocks;
    struct dictionary_builder dictionary;
    struct region codes, levels;
    struct page_coder coder;
    struct packer header;
};

/* About what an encoder holds beside `out`, unless a row is longer than a page. */
size_t group_encoder_memory_bytes(const struct write_plan *plan);
void group_encoder_init(struct group_encoder *encoder, const struct write_plan *plan,
                        struct budget *budget, const _Atomic bool *cancelled);
/* The rows are as for row_blocks_open(). */
faro_status group_encode(struct group_encoder *encoder, uint8_t *rows, size_t size, size_t count);
/* It stays usable. */
void group_encoder_free(struct group_encoder *encoder);

#endif
