/*
 * Collects the lines that are to be shuffled, and sorts them whenever it is full. Each is kept as
 *
 *     key    | partition, big-endian, in as few bytes as the last one needs | the line's key |
 *     value  | a byte that counts its copies | the rest of the line, separator first |
 *
 * so a line's key is stored only once. With a key spec, the key is an encoded one, and the value is
 * the whole line. Lines with equal keys keep their order.
 */
#ifndef OPS_MAPREDUCE_SORT_BUFFER_H
#define OPS_MAPREDUCE_SORT_BUFFER_H

#include "key/record_cutter.h"
#include "ops/mapreduce/script.h"
#include "source/caller_batch.h"

typedef faro_status sorted_lines_fn(void *context, const struct selection *sorted);

/* Set the first group and zero the rest. */
struct sort_buffer {
    const struct mapreduce *mapreduce;
    struct worker *worker;
    unsigned prefix_bytes; /* partition_prefix_bytes(), or 0 to sort by the key alone */
    size_t limit_bytes;    /* may be changed at any time */
    sorted_lines_fn *take_sorted;
    void *context;

    struct caller_batch batch;
    struct record_cutter cutter;
    struct region sort_space, recent_lines;
};

static inline unsigned partition_prefix_bytes(const struct mapreduce *mapreduce)
{
    return howmany(bit_width(mapreduce->partitions - 1), 8);
}

/* `records` have the keys of mapreduce->order, if there is one. */
faro_status sort_buffer_add(struct sort_buffer *buffer, const struct records *records);
/* The same for whole lines that `script` has printed. */
faro_status sort_buffer_add_output(struct sort_buffer *buffer, const struct script *script,
                                   uint8_t *data, size_t size);
/* Gives `take_sorted` what it holds, if anything. */
faro_status sort_buffer_flush(struct sort_buffer *buffer);
void sort_buffer_free(struct sort_buffer *buffer);

/* The rest is for lines that have been through a buffer, and are in its order. */

uint32_t sorted_partition(const struct selection *sorted, size_t index, unsigned prefix_bytes);
/* The index of the first line of `partition` or a later one. */
size_t sorted_find(const struct selection *sorted, uint64_t partition, unsigned prefix_bytes);

struct sorted_line {
    struct bytes head, tail;
    unsigned copies;
};

static ALWAYS_INLINE struct sorted_line sorted_line(const struct mapreduce *mapreduce,
                                                    const struct selection *sorted, size_t index,
                                                    unsigned prefix_bytes)
{
    struct bytes key = selection_key(sorted, index), value = selection_value(sorted, index);
    if (mapreduce->order)
        return (struct sorted_line){{value.data, 0}, value, 1};
    return (struct sorted_line){{key.data + prefix_bytes, key.size - prefix_bytes},
                                {value.data + 1, value.size - 1},
                                value.data[0]};
}

faro_status sorted_write(const struct selection *sorted, unsigned prefix_bytes,
                         struct script *script);

#endif
