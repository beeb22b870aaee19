/* When to grow the table, empty it, or go around it. */
#include "ops/reduce/combiner.h"

#include "ops/reduce/aggregates.h"

/*
 * For each key in a table that hardly combines, this many partials bypass it before the next try.
 * So the tries cost under a tenth of the time.
 */
#define BYPASS_FACTOR 16

static void size_next_run(struct combiner *combiner)
{
    unsigned workers = combiner->worker->count;
    combiner->run_bytes =
        runs_batch_bytes(combiner->runs, combiner->run_memory_bytes * workers, workers, 0);
}

faro_status combiner_open(struct combiner *combiner, const struct query *query, struct runs *runs,
                          struct worker *worker, size_t memory_bytes)
{
    struct budget *budget = worker->job->budget;
    *combiner = (struct combiner){.query = query,
                                  .runs = runs,
                                  .worker = worker,
                                  .pending.budget = budget,
                                  .run_memory_bytes = MAX(memory_bytes / 8, 16 * KIB)};
    size_next_run(combiner);
    TRY(table_open(&combiner->table, budget, query->state_bytes, memory_bytes / 8 * 7));
    combiner->table.spare_bytes = memory_bytes / 8; /* until a run needs it */
    return FARO_OK;
}

void combiner_close(struct combiner *combiner)
{
    table_close(&combiner->table);
    record_buffer_free(&combiner->pending);
}

static faro_status add_run(struct combiner *combiner, const struct records *partials)
{
    combiner->passed_on += partials->count;
    combiner->table.spare_bytes = 0;
    /* Ties do not matter, so all runs have one position, and any of them may be merged early. */
    return runs_add(combiner->runs, combiner->worker, partials, (struct position){0});
}

static faro_status add_pending_run(struct combiner *combiner)
{
    struct records partials = record_buffer_records(&combiner->pending);
    TRY(add_run(combiner, &partials));
    record_buffer_clear(&combiner->pending);
    size_next_run(combiner);
    return worker_check(combiner->worker);
}

static bool pending_is_full(const struct combiner *combiner)
{
    return record_buffer_bytes(&combiner->pending, KEY_SORT_BYTES) >= combiner->run_bytes;
}

/* Makes partials of the table's groups, which it still holds afterwards. */
static faro_status drain(struct combiner *combiner)
{
    struct bytes key;
    void *state;
    for (size_t cursor = 0; table_next(&combiner->table, &cursor, &key, &state);) {
        TRY(state_pack(combiner->query, key, state, &combiner->pending));
        if (pending_is_full(combiner))
            TRY(add_pending_run(combiner));
    }
    return FARO_OK;
}

static faro_status bypass(struct combiner *combiner, const struct records *chunk)
{
    combiner->table.spare_bytes = 0;
    TRY(record_buffer_append_all(&combiner->pending, chunk));
    combiner->bypassed += chunk->count;
    combiner->bypass_left -= MIN(combiner->bypass_left, chunk->count);
    return pending_is_full(combiner) ? add_pending_run(combiner) : FARO_OK;
}

static faro_status make_room(struct combiner *combiner)
{
    bool grown;
    combiner->full = false;
    TRY(table_grow(&combiner->table, &grown));
    if (!grown) {
        combiner->table.spare_bytes = 0;
        TRY(drain(combiner));
        table_clear(&combiner->table);
    }
    return FARO_OK;
}

/* Merges a stretch of *chunk, or as much as the table takes, and leaves the rest there. */
static faro_status merge_into_table(struct combiner *combiner, struct records *chunk)
{
    const struct query *query = combiner->query;
    struct records stretch = records_range(chunk, 0, MIN(chunk->count, TABLE_STRETCH));
    void *states[TABLE_STRETCH];
    uint32_t found;

    TRY(table_find(&combiner->table, &stretch, states, &found));
    combiner->full = found < stretch.count;
    if (query->has_items)
        for (uint32_t i = 0; i < found; i++)
            TRY(state_merge(query, states[i], records_value(chunk, i), &combiner->table));
    else if (query->counts)
        for (uint32_t i = 0; i < found; i++)
            ++*(uint64_t *)states[i];
    *chunk = records_range(chunk, found, chunk->count);
    return FARO_OK;
}

faro_status combiner_add(struct combiner *combiner, struct records chunk)
{
    if (UNLIKELY(records_bytes(&chunk) > OVERSIZE_BYTES)) {
        combiner->bypassed += chunk.count;
        return add_run(combiner, &chunk);
    }
    while (chunk.count) {
        if (combiner->bypass_left)
            return bypass(combiner, &chunk);
        if (combiner->full)
            TRY(make_room(combiner));
        TRY(merge_into_table(combiner, &chunk));
        if (combiner->full && table_is_futile(&combiner->table))
            combiner->bypass_left = BYPASS_FACTOR * combiner->table.count;
    }
    return FARO_OK;
}

faro_status combiner_finish(struct combiner *combiner, struct worker *worker)
{
    combiner->worker = worker;
    TRY(drain(combiner));
    return combiner->pending.count ? add_pending_run(combiner) : FARO_OK;
}
