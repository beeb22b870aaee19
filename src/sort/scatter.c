/* The space holds a cursor for each partition, then the segments, each with slack to copy into. */
#include "sort/scatter.h"

#define PREFETCH_AHEAD 16

struct segment_cursor {
    uint32_t begin, end, records;
};

size_t segments_space_bytes(const struct records *batch, uint32_t partition_count)
{
    return batch->value_at[batch->count] - batch->value_at[0] +
           partition_count * (sizeof(struct segment_cursor) + SLACK_BYTES);
}

void segments_scatter(const struct records *batch, const uint32_t *partitions,
                      uint32_t partition_count, void *space)
{
    const struct records records = *batch; /* a copy that the stores below cannot alias */
    struct segment_cursor *cursors = memset(space, 0, partition_count * sizeof *cursors);
    for (size_t i = 0; i < records.count; i++) {
        cursors[partitions[i]].end += records_value(&records, i).size;
        cursors[partitions[i]].records++;
    }
    for (uint32_t i = 0, at = partition_count * sizeof *cursors; i < partition_count; i++) {
        uint32_t size = cursors[i].end;
        cursors[i].begin = cursors[i].end = at;
        at += size + SLACK_BYTES;
    }
    for (size_t i = 0; i < records.count; i++) {
        if (i + PREFETCH_AHEAD < records.count) {
            const uint8_t *soon = (uint8_t *)space + cursors[partitions[i + PREFETCH_AHEAD]].end;
            __builtin_prefetch(soon, 1);
            __builtin_prefetch(soon + 64, 1);
        }
        struct bytes value = records_value(&records, i);
        struct segment_cursor *cursor = &cursors[partitions[i]];
        copy_loosely((uint8_t *)space + cursor->end, value.data, value.size);
        cursor->end += value.size;
    }
}

struct bytes segments_get(const void *space, uint32_t partition)
{
    struct segment_cursor cursor = ((const struct segment_cursor *)space)[partition];
    return (struct bytes){(const uint8_t *)space + cursor.begin, cursor.end - cursor.begin};
}

uint32_t segments_records(const void *space, uint32_t partition)
{
    return ((const struct segment_cursor *)space)[partition].records;
}
