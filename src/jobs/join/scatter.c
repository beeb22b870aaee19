/* Partitions rows into piles. */
#include "jobs/join/scatter.h"

#include <stdlib.h>

#include "jobs/join/pen.h"
#include "sort/partition_sort.h"

/* For each waiting row: two offsets, its entry, and the spare one for sorting. */
#define WAITING_ROW_BYTES (ROW_OFFSET_BYTES + 2 * sizeof(uint64_t))

faro_status pile_splice(struct faro_engine *engine, struct pile *pile, struct pile *tail)
{
    TRY(spill_splice(engine, &pile->spill, &tail->spill));
    pile->row_bytes += tail->row_bytes;
    tail->row_bytes = 0;
    return FARO_OK;
}

void piles_free(struct faro_engine *engine, struct pile *piles, uint32_t count)
{
    for (uint32_t i = 0; piles && i < count; i++)
        spill_free(engine, &piles[i].spill);
    free(piles);
}

faro_status scatter_open(struct scatter *scatter, struct worker *worker, uint32_t pile_count,
                         size_t memory_bytes)
{
    *scatter = (struct scatter){
        .worker = worker,
        .piles = calloc(pile_count, sizeof(struct pile)),
        .pile_count = pile_count,
        .memory_bytes = memory_bytes,
        .waiting.budget = &worker->engine->budget,
    };
    return scatter->piles ? FARO_OK : fail_memory();
}

void scatter_close(struct scatter *scatter)
{
    if (scatter->piles)
        piles_free(scatter->worker->engine, scatter->piles, scatter->pile_count);
    arena_free(&scatter->waiting);
    region_free(&scatter->entries);
}

static faro_status flush(struct scatter *scatter)
{
    size_t count = scatter->waiting.count;
    if (!count)
        return FARO_OK;

    TRY(region_grow(&scatter->entries, scatter->waiting.budget, 2 * count * sizeof(uint64_t)));
    uint64_t *entries = (uint64_t *)scatter->entries.data;
    struct records rows = arena_records(&scatter->waiting);
    struct selection sorted = {
        &rows, partition_sort(entries, entries + count, count, scatter->pile_count), count};

    for (size_t begin = 0, end; begin < count; begin = end) {
        end = partition_end(&sorted, begin);
        struct selection range = selection_range(&sorted, begin, end);
        struct pile *pile = &scatter->piles[entry_partition(sorted.entries[begin])];
        TRY(spill_append(scatter->worker, &pile->spill, &range));
    }
    arena_clear(&scatter->waiting);
    return FARO_OK;
}

faro_status scatter_add(struct scatter *scatter, const struct records *rows,
                        const uint64_t *entries, size_t count)
{
    struct arena *waiting = &scatter->waiting;

    for (size_t i = 0; i < count; i++) {
        uint32_t partition = entry_partition(entries[i]), ordinal = entry_ordinal(entries[i]);
        struct bytes key = records_key(rows, ordinal), value = records_value(rows, ordinal);
        struct pile *pile = &scatter->piles[partition];

        pile->row_bytes += table_row_bytes(key.size, value.size);
        if (UNLIKELY(key.size + value.size > scatter->memory_bytes / 4)) {
            TRY(spill_append(scatter->worker, &pile->spill,
                             &(struct selection){rows, entries + i, 1}));
            continue;
        }
        TRY(arena_make_room(waiting, key.size, value.size));
        if (UNLIKELY(waiting->count * sizeof(uint64_t) >= scatter->entries.size))
            TRY(region_grow(&scatter->entries, waiting->budget,
                            (waiting->count + 1) * sizeof(uint64_t)));
        ((uint64_t *)scatter->entries.data)[waiting->count] =
            entry_make(partition, 0, waiting->count);
        copy_loosely(waiting->keys.data + waiting->key_bytes, key.data, key.size);
        copy_loosely(waiting->values.data + waiting->value_bytes, value.data, value.size);
        arena_commit(waiting, key.size, value.size);
        if (waiting->key_bytes + waiting->value_bytes + waiting->count * WAITING_ROW_BYTES >=
            scatter->memory_bytes)
            TRY(flush(scatter));
    }
    return FARO_OK;
}

faro_status scatter_finish(struct scatter *scatter, struct pile *piles, pthread_mutex_t *mutex)
{
    faro_status status = FARO_OK;

    TRY(flush(scatter));
    TRY(spill_flush(scatter->worker));
    pthread_mutex_lock(mutex);
    for (uint32_t i = 0; i < scatter->pile_count && status == FARO_OK; i++)
        status = pile_splice(scatter->worker->engine, &piles[i], &scatter->piles[i]);
    pthread_mutex_unlock(mutex);
    return status;
}
