/* Steers the rounds of a hash join. */
#include "jobs/join/hash.h"

#include <stdlib.h>

#include "jobs/join/cross.h"
#include "jobs/join/probe.h"
#include "jobs/join/round.h"

#define FANOUT_MIN 8
#define FANOUT_MAX 256
#define BLOCK_BYTES_MIN (24 * KIB)  /* of a scatter's memory for each partition, to read well */
#define PARTITION_BYTES (256 * KIB) /* of input, whose table stays in a core's own cache */
#define TEAM_ROWS_MIN 4096          /* fewer do not repay starting a team */
#define SALT_STEP 0x9e3779b97f4a7c15

static faro_status run_round(struct round *round, enum join_strategy strategy,
                             struct hash_report *report);

size_t hash_broadcast_bytes(const struct join *join)
{
    /* A tiny budget is only a wish, and should not refuse a side that is smaller still. */
    return MAX(join->memory.table_bytes, MIN(join->engine->memory_bytes, 16 * MIB));
}

static bool reads_whole_inputs(const struct round *round)
{
    return round->sources[SIDE_LEFT].input == round->join->options.inputs[SIDE_LEFT];
}

static void begin_phase(const struct round *round, const char *name, uint64_t total_bytes)
{
    if (reads_whole_inputs(round))
        stats_phase(&round->join->engine->stats, name, total_bytes);
}

static faro_status end_side(const struct round *round, enum join_side side)
{
    round->join->members_met[side] |= round->sources[side].members_met;
    return reads_whole_inputs(round) ? join_check_members(round->join, side) : FARO_OK;
}

static uint64_t stored_bytes(const struct source *source)
{
    return source->input ? source->input->stored_bytes : 0;
}

static uint32_t choose_fanout(const struct round *round)
{
    const struct join *join = round->join;
    uint64_t smaller = UINT64_MAX;

    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        bool known;
        uint64_t bytes = source_bytes(&round->sources[side], &known);
        smaller = known ? MIN(smaller, bytes) : smaller;
    }
    uint64_t partition_bytes = MIN(PARTITION_BYTES, join->memory.table_bytes / join->workers / 4);
    uint64_t wanted = MAX(smaller / partition_bytes, 16 * (uint64_t)join->workers);
    uint64_t affordable = join->memory.scatter_bytes / BLOCK_BYTES_MIN;
    return CLAMP(MIN(wanted, affordable), FANOUT_MIN, FANOUT_MAX);
}

static uint64_t side_table_bytes(const struct round *round, enum join_side side)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < round_partitions(round); i++)
        bytes += pile_table_bytes(&round->piles[side][i]);
    return bytes;
}

/*
 * Reads the side that may yet prove the smaller, until it ends or outgrows the other. Two pipes
 * take turns that double in length. A side whose tables pass `table_bytes` is out of the race.
 */
static faro_status find_build_side(struct round *round, uint64_t table_bytes)
{
    bool out[2] = {false, false};

    for (;;) {
        uint64_t bytes[2];
        bool known[2];
        for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
            bytes[side] = source_bytes(&round->sources[side], &known[side]);
            bytes[side] = out[side] ? UINT64_MAX : bytes[side];
        }
        enum join_side side = bytes[SIDE_LEFT] < bytes[SIDE_RIGHT] ? SIDE_LEFT : SIDE_RIGHT;
        enum join_side other = other_side(side);
        struct source *source = &round->sources[side];

        struct pass_limits limits = PASS_UNLIMITED;
        if (!known[side] && !out[other])
            limits.input_bytes = known[other] ? bytes[other] : 2 * bytes[other];
        if (table_bytes != UINT64_MAX)
            limits.table_bytes = table_bytes - MIN(table_bytes, side_table_bytes(round, side));
        limits.refuse = out[other];

        begin_phase(round, "build", stored_bytes(source));
        TRY(round_pour(round, source, limits));
        out[side] = !limits.refuse && side_table_bytes(round, side) > table_bytes;
        if (!out[side] && source_ended(source)) {
            round->build = side;
            return FARO_OK;
        }
    }
}

/* Probes with the rows that the race piled up for partitions that now have tables. */
static faro_status pour_early_rows(struct round *round)
{
    struct faro_engine *engine = round->join->engine;
    enum join_side side = other_side(round->build);
    struct pile early = {0};
    struct source source = {.side = side, .spill = &early.spill};
    faro_status status = FARO_OK;

    for (uint32_t i = 0; i < round_partitions(round) && status == FARO_OK; i++)
        if (round->tables[i].slots)
            status = pile_splice(engine, &early, &round->piles[side][i]);
    if (status == FARO_OK && early.spill.record_count)
        status = round_pour(round, &source, PASS_UNLIMITED);
    spill_free(engine, &early.spill);
    return status;
}

/* The pairs of piles that remain after a round's tables are gone. */
struct pairs {
    struct round *round;
    uint64_t fair_rows; /* more than these would keep one worker busy after the others are done */
    _Atomic uint32_t next;
};

struct pair {
    struct pile *piles[2];
    enum join_side build;
    uint64_t rows;
};

static struct pair pair_at(const struct round *round, uint32_t partition)
{
    struct pile *left = &round->piles[SIDE_LEFT][partition];
    struct pile *right = &round->piles[SIDE_RIGHT][partition];
    return (struct pair){
        .piles = {left, right},
        .build = pile_table_bytes(left) < pile_table_bytes(right) ? SIDE_LEFT : SIDE_RIGHT,
        .rows = left->spill.record_count + right->spill.record_count,
    };
}

static void pair_free(struct faro_engine *engine, const struct pair *pair)
{
    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        spill_free(engine, &pair->piles[side]->spill);
        *pair->piles[side] = (struct pile){0};
    }
}

static faro_status light_pairs_worker(struct worker *worker, void *context)
{
    struct pairs *pairs = context;
    const struct round *round = pairs->round;
    const struct join *join = round->join;
    uint64_t table_bytes = MIN(round_table_bytes(round) / worker->count, TABLE_BYTES_MAX);
    struct region memory = {0};
    struct emitter emitter;

    faro_status status = emitter_open(&emitter, join, worker, join->memory.port_bytes);
    for (uint32_t i; status == FARO_OK && (i = pairs->next++) < round_partitions(round);) {
        struct pair pair = pair_at(round, i);
        if (!pair.rows || pair.rows > pairs->fair_rows ||
            pile_table_bytes(pair.piles[pair.build]) > table_bytes)
            continue;
        status = probe_piles(&emitter, pair.piles, pair.build, round->salt, &memory);
        pair_free(join->engine, &pair);
    }
    region_free(&memory);
    return emitter_close(&emitter, status);
}

struct sample {
    const struct spill *spill;
    struct region key;
    size_t size;
};

/* The row in the middle most likely has the key that most rows have. */
static faro_status sample_worker(struct worker *worker, void *context)
{
    struct sample *sample = context;
    struct region buffer = {0};
    struct records rows;

    faro_status status =
        spill_load(worker, sample->spill, sample->spill->block_count / 2, &buffer, &rows);
    if (status == FARO_OK) {
        struct bytes key = records_key(&rows, rows.count / 2);
        sample->size = key.size;
        status = region_reserve(&sample->key, &worker->engine->budget, key.size + 1);
        if (status == FARO_OK)
            memcpy(sample->key.data, key.data, key.size);
    }
    region_free(&buffer);
    return status;
}

static faro_status run_inner_round(const struct round *outer, const struct pair *pair,
                                   struct hash_report *report)
{
    struct round round = {.join = outer->join, .depth = outer->depth + 1};
    struct sample sample = {.spill = &pair->piles[pair->build]->spill};
    faro_status status = FARO_OK;

    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++)
        round.sources[side] = (struct source){.side = side, .spill = &pair->piles[side]->spill};
    round.has_pivot = sample.spill->record_count;
    if (round.has_pivot)
        status = workers_run(round.join->engine, 1, sample_worker, &sample);
    round.pivot = (struct bytes){sample.key.data, sample.size};
    if (status == FARO_OK)
        status = run_round(&round, STRATEGY_AUTO, report);
    region_free(&sample.key);
    report->inner_rounds++;
    return status;
}

static faro_status join_pairs(struct round *round, struct hash_report *report)
{
    const struct join *join = round->join;
    struct pairs pairs = {.round = round, .fair_rows = UINT64_MAX};
    uint64_t rows = 0, bytes = 0;

    for (uint32_t i = 0; i < round_partitions(round); i++) {
        rows += pair_at(round, i).rows;
        bytes += round->piles[SIDE_LEFT][i].spill.bytes + round->piles[SIDE_RIGHT][i].spill.bytes;
    }
    if (!rows)
        return FARO_OK;
    unsigned workers = round_workers(round);
    if (workers > 1)
        pairs.fair_rows = MAX(rows / (4 * workers), TEAM_ROWS_MIN);
    begin_phase(round, "join partitions", bytes);
    TRY(workers_run(join->engine, workers, light_pairs_worker, &pairs));

    for (uint32_t i = 0; i < round_partitions(round); i++) {
        struct pair pair = pair_at(round, i);
        if (!pair.rows)
            continue;
        if (i == round->fanout && pair.piles[pair.build]->spill.record_count) {
            report->crossed_keys++;
            TRY(cross_join(join, pair.piles, workers));
        } else {
            TRY(run_inner_round(round, &pair, report));
        }
        pair_free(join->engine, &pair);
    }
    return FARO_OK;
}

static faro_status play_round(struct round *round, enum join_strategy strategy,
                              struct hash_report *report)
{
    struct join *join = round->join;
    bool broadcast = strategy == STRATEGY_BROADCAST;

    TRY(find_build_side(round, broadcast ? hash_broadcast_bytes(join) : UINT64_MAX));
    TRY(end_side(round, round->build));
    if (strategy != STRATEGY_HASH)
        TRY(round_build(round, broadcast ? UINT64_MAX : round_table_bytes(round)));
    if (!round->depth) {
        report->build = round->build;
        report->partitions += round->fanout;
        for (uint32_t i = 0; i < round->fanout; i++)
            report->shuffled += !round->tables[i].slots;
    }

    struct source *probe = &round->sources[other_side(round->build)];
    begin_phase(round, strategy == STRATEGY_HASH ? "partition" : "probe", stored_bytes(probe));
    if (strategy != STRATEGY_HASH)
        TRY(join_write_top(join));
    TRY(pour_early_rows(round));
    TRY(round_pour(round, probe, PASS_UNLIMITED));
    TRY(end_side(round, probe->side));
    TRY(join_write_top(join));
    TRY(round_sweep(round));
    return join_pairs(round, report);
}

/* `round` has its join, depth, sources and pivot. */
static faro_status run_round(struct round *round, enum join_strategy strategy,
                             struct hash_report *report)
{
    struct faro_engine *engine = round->join->engine;

    round->salt = (round->depth + 1) * SALT_STEP;
    round->pivot_hash = round->has_pivot ? join_hash(round->pivot, round->salt) : 0;
    round->fanout = choose_fanout(round);
    round->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;

    uint32_t count = round_partitions(round);
    round->piles[SIDE_LEFT] = calloc(count, sizeof(struct pile));
    round->piles[SIDE_RIGHT] = calloc(count, sizeof(struct pile));
    round->tables = calloc(count, sizeof(struct join_table));
    faro_status status = round->piles[SIDE_LEFT] && round->piles[SIDE_RIGHT] && round->tables
                             ? play_round(round, strategy, report)
                             : fail_memory();
    piles_free(engine, round->piles[SIDE_LEFT], count);
    piles_free(engine, round->piles[SIDE_RIGHT], count);
    free(round->tables);
    region_free(&round->table_memory);
    return status;
}

faro_status hash_join(struct join *join, struct input *const inputs[2], enum join_strategy strategy,
                      struct hash_report *report)
{
    struct round round = {.join = join};

    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++)
        round.sources[side] = (struct source){.side = side, .input = inputs[side]};
    return run_round(&round, strategy, report);
}
