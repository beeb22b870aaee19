#include "io/scratch_chunks.h"

#include <stdlib.h>

uint32_t chunk_at(const struct chunk_table *table, uint64_t offset)
{
    uint64_t units = (offset - table->first_offset) / table->smallest_bytes;
    unsigned doublings = bit_width(units / CHUNKS_PER_SIZE / 2);
    return doublings * CHUNKS_PER_SIZE + (units >> doublings);
}

uint64_t chunk_offset(const struct chunk_table *table, uint32_t index)
{
    unsigned doublings = MAX(index / CHUNKS_PER_SIZE, 1) - 1;
    return table->first_offset +
           ((uint64_t)(index - doublings * CHUNKS_PER_SIZE) << doublings) * table->smallest_bytes;
}

faro_status chunk_take(struct chunk_table *table, uint32_t *index)
{
    if (table->free_list) {
        *index = table->free_list - 1;
        table->free_list = table->list[*index].link;
        return FARO_OK;
    }
    if (table->count >= table->capacity) {
        uint32_t capacity = table->count + table->count / 4 + 64;
        struct scratch_chunk *list = reallocarray(table->list, capacity, sizeof *list);
        if (!list)
            return fail_memory();
        memset(list + table->capacity, 0, (capacity - table->capacity) * sizeof *list);
        table->list = list;
        table->capacity = capacity;
    }
    *index = table->count++;
    return FARO_OK;
}

void chunk_free(struct chunk_table *table, uint32_t index)
{
    table->list[index] = (struct scratch_chunk){.link = table->free_list};
    table->free_list = index + 1;
}

uint64_t chunk_table_skip(struct chunk_table *table, uint64_t offset)
{
    table->free_list = 0;
    if (offset > table->first_offset)
        table->count = MAX(table->count, chunk_at(table, offset - 1) + 1);
    return chunk_offset(table, table->count);
}
