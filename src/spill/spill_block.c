#include "spill/spill_block.h"

#include "codec/checksum.h"

struct spill_block block_without_slab(const struct spill_block *block)
{
    struct spill_block placed = *block;
    if (block->slab) {
        placed.slab = NULL;
        placed.offset += block->slab->extent.offset;
        placed.file = scratch_file_number(block->slab->extent);
    }
    return placed;
}

struct extent block_extent(struct scratch *scratch, const struct spill_block *block)
{
    struct spill_block placed = block_without_slab(block);
    return scratch_extent(scratch, placed.file, placed.offset);
}

uint64_t block_checksum(const struct block_header *header)
{
    struct records records = block_records(header);
    uint64_t parts[] = {
        checksum_xxh3(records.values, header->value_bytes),
        checksum_xxh3(records.keys, header->key_bytes),
        checksum_xxh3(records.value_at, block_tables_bytes(header)),
    };
    return checksum_xxh3(parts, sizeof parts);
}

struct records block_records(const struct block_header *header)
{
    const uint8_t *values = (const uint8_t *)(header + 1);
    const uint32_t *tables = (const uint32_t *)header + block_tables_at(header) / sizeof(uint32_t);
    return (struct records){values, tables, values + header->value_bytes,
                            header->key_bytes ? tables + header->count + 1 : NULL, header->count};
}
