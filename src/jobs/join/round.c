/* The passes of a round. */
#include "jobs/join/round.h"

#include <stdlib.h>

#include "base/text.h"
#include "jobs/join/hash.h"
#include "jobs/join/probe.h"

struct pour {
    struct round *round;
    struct source *source;
    struct pass_limits limits;
    _Atomic uint64_t table_bytes;
};

/* One worker's part in a pour. */
struct pourer {
    struct tap tap;
    struct scatter scatter;
    struct emitter emitter;
};

static void note_long_rows(struct round *round)
{
    size_t longest = round->long_bytes;

    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        if (round->sources[side].spill)
            longest = MAX(longest, round->sources[side].spill->largest_load_bytes);
        for (uint32_t i = 0; i < round_partitions(round); i++)
            longest = MAX(longest, round->piles[side][i].spill.largest_load_bytes);
    }
    round->long_bytes = longest > spill_load_bytes(round->join->engine) ? longest : 0;
}

unsigned round_workers(const struct round *round)
{
    /* A worker may hold two long rows and their joined copy. Half the budget is for all else. */
    size_t affordable = round->join->engine->budget.limit_bytes / 2 / (4 * round->long_bytes + 1);
    return CLAMP(affordable, 1, round->join->workers);
}

size_t round_table_bytes(const struct round *round)
{
    size_t usual = round->join->memory.table_bytes;
    return usual - MIN(2 * round->long_bytes, usual / 4 * 3);
}

static ALWAYS_INLINE uint32_t partition_of(const struct round *round, struct bytes key,
                                           uint64_t hash)
{
    if (hash == round->pivot_hash && round->has_pivot && bytes_equal(key, round->pivot))
        return round->fanout;
    return hash_partition(hash, round->fanout);
}

static faro_status pour_rows(const struct pour *pour, struct pourer *pourer,
                             const struct records *rows)
{
    const struct round *round = pour->round;
    struct table_probe probes[TABLE_GROUP];
    uint64_t entries[TABLE_GROUP];

    for (uint32_t first = 0; first < rows->count; first += TABLE_GROUP) {
        size_t probe_count = 0, entry_count = 0;
        for (uint32_t i = first; i < MIN(rows->count, first + TABLE_GROUP); i++) {
            struct bytes key = records_key(rows, i);
            uint64_t hash = join_hash(key, round->salt);
            uint32_t partition = partition_of(round, key, hash);
            const struct join_table *table = &round->tables[partition];

            /* Both are written and one is kept: a branch here could not be predicted. */
            probes[probe_count] = (struct table_probe){table, hash, i, NULL};
            entries[entry_count] = entry_make(partition, 0, i);
            probe_count += table->slots != NULL;
            entry_count += table->slots == NULL;
        }
        TRY(probe_group(&pourer->emitter, pour->source->side, rows, probes, probe_count));
        TRY(scatter_add(&pourer->scatter, rows, entries, entry_count));
    }
    return FARO_OK;
}

static faro_status apply_limits(struct pour *pour, struct tap *tap, const struct records *rows)
{
    const struct pass_limits *limits = &pour->limits;
    bool too_large = false;

    if (limits->table_bytes != UINT64_MAX) {
        size_t row_bytes = records_bytes(rows) + rows->count * table_row_bytes(0, 0);
        pour->table_bytes += join_table_bytes(rows->count, row_bytes);
        too_large = pour->table_bytes > limits->table_bytes;
    }
    if (too_large && limits->refuse)
        return feed_blame(tap->feed, tap->next - 1,
                          fail(FARO_E_LIMIT,
                               "neither side fits in the %s of memory that a broadcast can have; "
                               "raise --memory, or use --strategy auto",
                               size_text(hash_broadcast_bytes(pour->round->join)).text));
    if (too_large || pour->source->input_bytes > limits->input_bytes)
        feed_stop(tap->feed);
    return FARO_OK;
}

static faro_status pour_all(struct pour *pour, struct pourer *pourer, struct worker *worker)
{
    struct round *round = pour->round;
    const struct join *join = round->join;
    struct records rows;

    TRY(tap_open(&pourer->tap, join, pour->source, worker, 0));
    TRY(scatter_open(&pourer->scatter, worker, round_partitions(round),
                     join->memory.scatter_bytes));
    TRY(emitter_open(&pourer->emitter, join, worker, join->memory.port_bytes));
    for (;;) {
        TRY(tap_next(&pourer->tap, &rows));
        if (!rows.count)
            return scatter_finish(&pourer->scatter, round->piles[pour->source->side],
                                  &round->mutex);
        TRY(pour_rows(pour, pourer, &rows));
        TRY(apply_limits(pour, &pourer->tap, &rows));
    }
}

static faro_status pour_worker(struct worker *worker, void *context)
{
    struct pourer pourer = {0};
    faro_status status = pour_all(context, &pourer, worker);
    tap_close(&pourer.tap);
    scatter_close(&pourer.scatter);
    return emitter_close(&pourer.emitter, status);
}

faro_status round_pour(struct round *round, struct source *source, struct pass_limits limits)
{
    struct pour pour = {round, source, limits, 0};

    note_long_rows(round);
    TRY(workers_run(round->join->engine, round_workers(round), pour_worker, &pour));
    note_long_rows(round);
    return FARO_OK;
}

/* A pass in which each table goes to one worker. */
struct table_pass {
    struct round *round;
    _Atomic uint32_t next;
    uint64_t *offsets; /* into the tables' memory, with one more at the end */
};

static faro_status build_worker(struct worker *worker, void *context)
{
    struct table_pass *pass = context;
    struct round *round = pass->round;

    for (uint32_t i; (i = pass->next++) < round_partitions(round);) {
        struct pile *pile = &round->piles[round->build][i];
        if (pass->offsets[i] == pass->offsets[i + 1])
            continue;
        TRY(probe_build(round->join, worker, pile, round->salt,
                        round->table_memory.data + pass->offsets[i], &round->tables[i]));
        spill_free(worker->engine, &pile->spill);
        *pile = (struct pile){0};
    }
    return FARO_OK;
}

faro_status round_build(struct round *round, uint64_t memory_bytes)
{
    struct faro_engine *engine = round->join->engine;
    uint32_t count = round_partitions(round);
    struct table_pass pass = {.round = round, .offsets = calloc(count + 1, sizeof(uint64_t))};

    if (!pass.offsets)
        return fail_memory();
    for (uint32_t i = 0; i < count; i++) {
        uint64_t bytes = pile_table_bytes(&round->piles[round->build][i]);
        bool fits = bytes <= MIN(memory_bytes - pass.offsets[i], TABLE_BYTES_MAX);
        pass.offsets[i + 1] = pass.offsets[i] + (fits ? bytes : 0);
    }
    /* One region for them all gets huge pages, without which every lookup would miss the TLB. */
    faro_status status = region_reserve(&round->table_memory, &engine->budget, pass.offsets[count]);
    if (status == FARO_OK)
        status = workers_run(engine, round_workers(round), build_worker, &pass);
    free(pass.offsets);
    return status;
}

static faro_status sweep_worker(struct worker *worker, void *context)
{
    struct table_pass *pass = context;
    const struct round *round = pass->round;
    struct emitter emitter;

    faro_status status =
        emitter_open(&emitter, round->join, worker, round->join->memory.port_bytes);
    for (uint32_t i; status == FARO_OK && (i = pass->next++) < round_partitions(round);)
        status = probe_sweep(&emitter, round->build, &round->tables[i]);
    return emitter_close(&emitter, status);
}

faro_status round_sweep(struct round *round)
{
    struct table_pass pass = {.round = round};

    if (round->table_memory.size && probe_needs_sweep(round->join, round->build))
        TRY(workers_run(round->join->engine, round_workers(round), sweep_worker, &pass));
    region_free(&round->table_memory);
    return FARO_OK;
}
