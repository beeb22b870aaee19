#include "spill/spill_block.h"

#include "codec/checksum.h"

uint64_t block_checksum(const struct block_header *header, const void *values, const void *keys,
                        const void *tables)
{
    uint64_t parts[] = {
        checksum_xxh3(values, header->value_bytes),
        checksum_xxh3(keys, header->key_bytes),
        checksum_xxh3(tables, block_tables_bytes(header)),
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
