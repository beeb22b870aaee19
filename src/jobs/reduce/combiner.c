/* When to grow the table, empty it, or go around it. */
#include "jobs/reduce/combiner.h"

#include "jobs/reduce/state.h"

/* For each key in a futile table, this many partials go around it: a trial costs under a tenth. */
#define BYPASS_FACTOR 16
/* What a pending partial costs beyond its bytes. */
#define PENDING_BYTES (2 * sizeof(uint32_t) + KEY_SORT_BYTES)

static void size_next_run(struct combiner *combiner)
{
    unsigned workers = combiner->worker->count;
    combiner->run_bytes =
        runs_batch_bytes(combiner->runs, combiner->run_memory_bytes * workers, workers, 0);
}

faro_status combiner_open(struct combiner *combiner, const struct query *query, struct runs *runs,
                          struct worker *worker, size_t memory_bytes)
{
    struct budget *budget = &worker->engine->budget;
    *combiner = (struct combiner){.query = query,
                                  .runs = runs,
                                  .worker = worker,
                                  .pending.budget = budget,
                                  .run_memory_bytes = MAX(memory_bytes / 8, 16 * KIB)};
    size_next_run(combiner);
    return table_open(&combiner->table, budget, query->state_bytes, memory_bytes / 8 * 7);
}

void combiner_close(struct combiner *combiner)
{
    table_close(&combiner->table);
    arena_free(&combiner->pending);
}

static faro_status add_run(struct combiner *combiner, const struct records *partials)
{
    combiner->passed_on += partials->count;
    return runs_add(combiner->runs, combiner->worker, partials, combiner->worker->position);
}

static faro_status add_pending_run(struct combiner *combiner)
{
    struct records partials = arena_records(&combiner->pending);
    TRY(add_run(combiner, &partials));
    arena_clear(&combiner->pending);
    size_next_run(combiner);
    return worker_check(combiner->worker);
}

static bool pending_is_full(const struct combiner *combiner)
{
    const struct arena *pending = &combiner->pending;
    return pending->key_bytes + pending->value_bytes + pending->count * PENDING_BYTES >=
           combiner->run_bytes;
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

static faro_status bypass(struct combiner *combiner, const struct records *stretch)
{
    TRY(arena_append_all(&combiner->pending, stretch));
    combiner->bypassed += stretch->count;
    combiner->bypass_left -= MIN(combiner->bypass_left, stretch->count);
    return pending_is_full(combiner) ? add_pending_run(combiner) : FARO_OK;
}

static faro_status make_room(struct combiner *combiner)
{
    bool grown;
    combiner->full = false;
    TRY(table_grow(&combiner->table, &grown));
    if (!grown) {
        TRY(drain(combiner));
        table_clear(&combiner->table);
    }
    return FARO_OK;
}

/* Merges as much of *stretch as the table takes, and leaves the rest there. */
static faro_status merge_into_table(struct combiner *combiner, struct records *stretch)
{
    const struct query *query = combiner->query;
    void *states[TABLE_STRETCH];
    uint32_t found;

    TRY(table_find(&combiner->table, stretch, states, &found));
    if (!query->keys_suffice)
        for (uint32_t i = 0; i < found; i++)
            TRY(state_merge(query, states[i], records_value(stretch, i), &combiner->table));
    else if (query->counts)
        for (uint32_t i = 0; i < found; i++)
            ++*(uint64_t *)states[i];
    *stretch = records_range(stretch, found, stretch->count);
    return FARO_OK;
}

faro_status combiner_add(struct combiner *combiner, struct records stretch)
{
    if (UNLIKELY(records_bytes(&stretch) > OUTSIZE_BYTES)) {
        combiner->bypassed += stretch.count;
        return add_run(combiner, &stretch);
    }
    while (stretch.count) {
        if (combiner->bypass_left)
            return bypass(combiner, &stretch);
        if (combiner->full)
            TRY(make_room(combiner));
        TRY(merge_into_table(combiner, &stretch));
        combiner->full = stretch.count;
        if (combiner->full && table_is_futile(&combiner->table))
            combiner->bypass_left = BYPASS_FACTOR * combiner->table.count;
    }
    return FARO_OK;
}

faro_status combiner_finish(struct combiner *combiner)
{
    TRY(drain(combiner));
    return combiner->pending.count ? add_pending_run(combiner) : FARO_OK;
}
