/*
 * A spill block, which stays with the release that wrote it and so has the host's byte order:
 *
 *     | header | values | keys | pad to 4 | value_at[count + 1] | key_at[count + 1] |
 *
 * The last table is left out when there are no keys. A codec covers all that follows the header.
 */
#ifndef SPILL_SPILL_BLOCK_H
#define SPILL_SPILL_BLOCK_H

#include "base/records.h"
#include "runtime/slab_cache.h"

#define BLOCK_ALIGN 8

struct block_header {
    uint64_t checksum;
    uint32_t count;
    uint32_t value_bytes;
    uint32_t key_bytes;
    uint32_t codec;
};
_Static_assert(sizeof(struct block_header) == 24, "no padding, which the checksum would cover");

enum block_kind {
    BLOCK_RECORDS,
    BLOCK_HEAD, /* these two are spill/large_record.h's */
    BLOCK_PIECE,
    BLOCK_PAGE, /* of spill/block_list.h; each kind after it is a page of the kind before */
    BLOCK_KINDS = 16
};

/* Where a block is. */
struct spill_block {
    struct slab *slab; /* NULL if it came from a page or journal; it then owns its extent */
    uint64_t offset;   /* in the slab, or else in the file */
    uint32_t size;
    uint32_t loaded_bytes; /* uncompressed; for a head, of the whole record */
    /*
     * The low half of the checksum, so that an intact block from another place or job is refused.
     */
    uint32_t check;
    uint32_t file : 28;
    uint32_t kind : 4;
};
_Static_assert(sizeof(struct spill_block) == 32, "no padding, since pages are written");

static inline bool block_is_on_disk(const struct spill_block *block)
{
    return !block->slab || block->slab->on_disk;
}

/* These two need a block that is on a disk. */
struct spill_block block_without_slab(const struct spill_block *block);
struct extent block_extent(struct scratch *scratch, const struct spill_block *block);

/* The size of a block that holds no more than one record's worth of tables. */
#define BLOCK_OVERHEAD_BYTES (sizeof(struct block_header) + 3 + 4 * sizeof(uint32_t))

static inline size_t block_tables_at(const struct block_header *header)
{
    return sizeof *header + round_up((size_t)header->value_bytes + header->key_bytes, 4);
}

static inline size_t block_tables_bytes(const struct block_header *header)
{
    return ((size_t)header->count + 1) * sizeof(uint32_t) * (header->key_bytes ? 2 : 1);
}

static inline size_t block_size(const struct block_header *header)
{
    return block_tables_at(header) + block_tables_bytes(header);
}

/* A buffer that takes a block of `size`, and the rest of the pages that a direct read brings. */
static inline size_t block_load_bytes(size_t size)
{
    return round_up(size, IO_ALIGN) + IO_ALIGN;
}

/* Over the values, the keys and the tables of the uncompressed block that follows `header`. */
uint64_t block_checksum(const struct block_header *header);

/* The records in an uncompressed block that follows `header`. */
struct records block_records(const struct block_header *header);

#endif
