/*
 * The three files of a map output. Integers are big-endian.
 *
 *     NAME.data    | segment 0 | segment 1 | ... |
 *     NAME.index   | u64 offset | ... one for each partition, then the size of the data |
 *     NAME.xxh3    | magic | u64 for each block of the index | u64 for each block of the data |
 *
 * Blocks ignore segment boundaries, so checksums cost nothing for each partition.
 */
#ifndef DATASET_MAP_FORMAT_H
#define DATASET_MAP_FORMAT_H

#include "base/bytes.h"

/* A reader of one segment hashes at most two extra blocks; the checksums take 0.05% more room. */
#define MAP_BLOCK_BYTES (16 * KIB)
#define MAP_WORD_BYTES sizeof(uint64_t)
#define MAP_CHECKSUM_MAGIC "FAROXXH3"
_Static_assert(sizeof MAP_CHECKSUM_MAGIC - 1 == MAP_WORD_BYTES, "the magic is one word");

enum map_file {
    MAP_DATA,
    MAP_INDEX,
    MAP_CHECKSUMS,
    MAP_FILES
};

static inline const char *map_file_suffix(enum map_file file)
{
    return file == MAP_DATA ? ".data" : file == MAP_INDEX ? ".index" : ".xxh3";
}

static inline uint64_t map_blocks(uint64_t bytes)
{
    return round_up(bytes, MAP_BLOCK_BYTES) / MAP_BLOCK_BYTES;
}

static inline uint64_t map_index_bytes(uint32_t partitions)
{
    return ((uint64_t)partitions + 1) * MAP_WORD_BYTES;
}

/* Where the checksums of the data or the index begin. */
static inline uint64_t map_checksums_at(enum map_file file, uint32_t partitions)
{
    return (1 + (file == MAP_DATA ? map_blocks(map_index_bytes(partitions)) : 0)) * MAP_WORD_BYTES;
}

static inline uint64_t map_file_bytes(enum map_file file, uint32_t partitions, uint64_t data_bytes)
{
    if (file == MAP_CHECKSUMS)
        return map_checksums_at(MAP_DATA, partitions) + map_blocks(data_bytes) * MAP_WORD_BYTES;
    return file == MAP_DATA ? data_bytes : map_index_bytes(partitions);
}

#endif
