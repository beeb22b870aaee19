#include "ops/join/hash_join.h"

#include <stdlib.h>

#include "ops/join/probe.h"
#include "ops/join/round.h"

#define FANOUT_MIN 8
#define FANOUT_MAX 256
#define BLOCK_BYTES_MIN (24 * KIB)  /* of `spilling_bytes` a partition, for efficient reads */
#define PARTITION_BYTES (256 * KIB) /* of input, whose table stays in a core's own cache */
#define TEAM_ROWS_MIN 4096          /* fewer are not worth starting all workers for */
#define SALT_STEP 0x9e3779b97f4a7c15

static faro_status run_round(struct round *round, enum join_strategy strategy,
                             struct hash_report *report);

static bool reads_whole_inputs(const struct round *round)
{
    return round->sources[SIDE_LEFT].input == round->join->options.inputs[SIDE_LEFT];
}

static void begin_phase(const struct round *round, const char *name, uint64_t total_bytes)
{
    if (reads_whole_inputs(round))
        stats_phase(&round->join->job->stats, name, total_bytes);
}

static faro_status end_side(const struct round *round, enum join_side side)
{
    round->join->members_met[side] |= round->sources[side].members_met;
    return reads_whole_inputs(round) ? join_check_members(round->join, side) : FARO_OK;
}

static uint64_t stored_bytes(const struct row_source *source)
{
    return source->input ? source->input->stored_bytes : 0;
}

static uint32_t choose_fanout(const struct round *round)
{
    const struct join *join = round->join;
    uint64_t smaller = UINT64_MAX;

    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        bool known;
        uint64_t bytes = row_source_bytes(&round->sources[side], &known);
        smaller = known ? MIN(smaller, bytes) : smaller;
    }
    uint64_t partition_bytes = MIN(PARTITION_BYTES, join->memory.table_bytes / join->workers / 4);
    uint64_t wanted = MAX(smaller / partition_bytes, 16 * (uint64_t)join->workers);
    uint64_t affordable = join->memory.spilling_bytes / BLOCK_BYTES_MIN;
    return CLAMP(MIN(wanted, affordable), FANOUT_MIN, FANOUT_MAX);
}

static uint64_t side_table_bytes(const struct round *round, enum join_side side)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < round_partitions(round); i++)
        bytes += spilled_rows_table_bytes(&round->spilled[side][i]);
    return bytes;
}

/*
 * Reads whichever side may be the smaller, until it ends or outgrows the other. Two pipes are read
 * alternately, in steps that double. A side whose tables exceed `table_bytes` is ruled out.
 */
static faro_status find_build_side(struct round *round, uint64_t table_bytes)
{
    bool ruled_out[2] = {false, false};

    for (;;) {
        uint64_t bytes[2];
        bool known[2];
        for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
            bytes[side] = row_source_bytes(&round->sources[side], &known[side]);
            bytes[side] = ruled_out[side] ? UINT64_MAX : bytes[side];
        }
        enum join_side side = bytes[SIDE_LEFT] < bytes[SIDE_RIGHT] ? SIDE_LEFT : SIDE_RIGHT;
        enum join_side other = other_side(side);
        struct row_source *source = &round->sources[side];

        struct pass_limits limits = PASS_UNLIMITED;
        if (!known[side] && !ruled_out[other])
            limits.input_bytes = known[other] ? bytes[other] : 2 * bytes[other];
        if (table_bytes != UINT64_MAX)
            limits.table_bytes = table_bytes - MIN(table_bytes, side_table_bytes(round, side));
        limits.refuse = ruled_out[other];

        begin_phase(round, "build", stored_bytes(source));
        TRY(round_read_rows(round, source, limits));
        ruled_out[side] = !limits.refuse && side_table_bytes(round, side) > table_bytes;
        if (!ruled_out[side] && row_source_ended(source)) {
            round->build = side;
            return FARO_OK;
        }
    }
}

/* Probes with the rows that find_build_side() spilled for partitions that now have tables. */
static faro_status probe_early_rows(struct round *round)
{
    struct job *job = round->join->job;
    enum join_side side = other_side(round->build);
    struct spilled_rows early = {0};
    struct row_source source = {.side = side, .spill = &early.spill};
    faro_status status = FARO_OK;

    for (uint32_t i = 0; i < round_partitions(round) && status == FARO_OK; i++)
        if (round->tables[i].slots)
            status = spilled_rows_splice(job, &early, &round->spilled[side][i]);
    if (status == FARO_OK && early.spill.record_count)
        status = round_read_rows(round, &source, PASS_UNLIMITED);
    spill_free(job, &early.spill);
    return status;
}

/*
 * Joins two sides that have only one key between them, and are not empty. Every row matches every
 * other, so there is no table, and no match to remember. Workers share out the blocks of the longer
 * side, and read all of the other side for each: a cost that vanishes beside the output.
 */
struct cross_join {
    const struct join *join;
    struct row_source outer;
    const struct spill *inner;
};

static faro_status cross_blocks(struct emitter *emitter, const struct records *left,
                                const struct records *right)
{
    for (uint32_t i = 0; i < left->count; i++)
        TRY(emit_all_pairs(emitter, records_key(left, i), records_value(left, i), right));
    return FARO_OK;
}

static faro_status cross_rows(const struct cross_join *cross, struct emitter *emitter,
                              const struct records *outer, struct region *buffer)
{
    if (!cross->join->pairs)
        return emit_all_alone(emitter, SIDE_LEFT, outer);
    struct worker *worker = emitter->worker;
    struct spill view = spill_view(cross->inner);
    struct records inner;
    const struct records *left = cross->outer.side == SIDE_LEFT ? outer : &inner;
    const struct records *right = cross->outer.side == SIDE_LEFT ? &inner : outer;
    faro_status status = FARO_OK;
    while (!status && !spill_has_ended(&view)) {
        status = worker_check(worker) ?: spill_read(worker, &view, buffer, &inner);
        status = status ?: cross_blocks(emitter, left, right);
    }
    spill_free(worker->job, &view);
    return status;
}

static faro_status cross_worker(struct worker *worker, void *context)
{
    struct cross_join *cross = context;
    struct region buffer = {0};
    struct emitter emitter = {0};
    struct row_reader reader;
    struct records rows;

    faro_status status = row_reader_open(&reader, cross->join, &cross->outer, worker, 0);
    if (status == FARO_OK)
        status = emitter_open(&emitter, cross->join, worker);
    while (status == FARO_OK && (status = row_reader_next(&reader, &rows)) == FARO_OK && rows.count)
        status = cross_rows(cross, &emitter, &rows, &buffer);
    row_reader_close(&reader);
    region_free(&buffer);
    return emitter_close(&emitter, status);
}

static faro_status cross_join(const struct join *join, struct spilled_rows *spilled[2],
                              unsigned workers)
{
    if (!join->pairs && !join->alone[SIDE_LEFT][true])
        return FARO_OK;

    bool right_is_longer = spilled[SIDE_RIGHT]->spill.bytes > spilled[SIDE_LEFT]->spill.bytes;
    enum join_side outer = join->pairs && right_is_longer ? SIDE_RIGHT : SIDE_LEFT;
    struct cross_join cross = {
        .join = join,
        .outer = {.side = outer, .spill = &spilled[outer]->spill},
        .inner = &spilled[other_side(outer)]->spill,
    };
    return workers_run(join->job, workers, cross_worker, &cross);
}

/* The pairs of spilled partitions that remain after a round's tables are gone. */
struct partition_pairs {
    struct round *round;
    uint64_t skewed_rows; /* more than these would keep one worker busy after the others are done */
    _Atomic uint32_t next;
};

struct partition_pair {
    struct spilled_rows *spilled[2];
    enum join_side build;
    uint64_t rows;
};

static struct partition_pair pair_at(const struct round *round, uint32_t partition)
{
    struct spilled_rows *left = &round->spilled[SIDE_LEFT][partition];
    struct spilled_rows *right = &round->spilled[SIDE_RIGHT][partition];
    return (struct partition_pair){
        .spilled = {left, right},
        .build = spilled_rows_table_bytes(left) < spilled_rows_table_bytes(right) ? SIDE_LEFT
                                                                                  : SIDE_RIGHT,
        .rows = left->spill.record_count + right->spill.record_count,
    };
}

static void pair_free(struct job *job, const struct partition_pair *pair)
{
    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        spill_free(job, &pair->spilled[side]->spill);
        *pair->spilled[side] = (struct spilled_rows){0};
    }
}

static faro_status small_pairs_worker(struct worker *worker, void *context)
{
    struct partition_pairs *pairs = context;
    const struct round *round = pairs->round;
    const struct join *join = round->join;
    uint64_t table_bytes = MIN(round_table_bytes(round) / worker->count, TABLE_BYTES_MAX);
    struct region memory = {0};
    struct emitter emitter;

    faro_status status = emitter_open(&emitter, join, worker);
    for (uint32_t i; status == FARO_OK && (i = pairs->next++) < round_partitions(round);) {
        struct partition_pair pair = pair_at(round, i);
        if (!pair.rows || pair.rows > pairs->skewed_rows ||
            spilled_rows_table_bytes(pair.spilled[pair.build]) > table_bytes)
            continue;
        status = probe_spilled(&emitter, pair.spilled, pair.build, round->salt, &memory);
        pair_free(join->job, &pair);
    }
    region_free(&memory);
    return emitter_close(&emitter, status);
}

struct pivot_sample {
    const struct spill *spill;
    struct region memory;
    struct bytes key;
};

/* The row in the middle most likely has the key that most rows have. */
static faro_status sample_worker(struct worker *worker, void *context)
{
    struct pivot_sample *sample = context;
    struct region buffer = {0};
    struct records rows;

    faro_status status = spill_sample(worker, sample->spill, &buffer, &rows);
    if (status == FARO_OK)
        status = region_copy(&sample->memory, worker->job->budget,
                             records_key(&rows, rows.count / 2), &sample->key);
    region_free(&buffer);
    return status;
}

static faro_status run_inner_round(const struct round *outer, const struct partition_pair *pair,
                                   struct hash_report *report)
{
    struct round round = {.join = outer->join, .depth = outer->depth + 1};
    struct pivot_sample sample = {.spill = &pair->spilled[pair->build]->spill};
    faro_status status = FARO_OK;

    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++)
        round.sources[side] =
            (struct row_source){.side = side, .spill = &pair->spilled[side]->spill};
    round.has_hot_key = sample.spill->record_count;
    if (round.has_hot_key)
        status = workers_run(round.join->job, 1, sample_worker, &sample);
    round.hot_key = sample.key;
    if (status == FARO_OK)
        status = run_round(&round, STRATEGY_AUTO, report);
    region_free(&sample.memory);
    report->inner_rounds++;
    return status;
}

static faro_status join_pairs(struct round *round, struct hash_report *report)
{
    const struct join *join = round->join;
    struct partition_pairs pairs = {.round = round, .skewed_rows = UINT64_MAX};
    uint64_t rows = 0, bytes = 0, occupied = 0;

    for (uint32_t i = 0; i < round_partitions(round); i++) {
        rows += pair_at(round, i).rows;
        occupied += pair_at(round, i).rows > 0;
        bytes +=
            round->spilled[SIDE_LEFT][i].spill.bytes + round->spilled[SIDE_RIGHT][i].spill.bytes;
    }
    if (!rows)
        return FARO_OK;
    unsigned workers = round_workers(round);
    /* A partition of about the usual size is never skewed, however many workers there are. */
    if (workers > 1)
        pairs.skewed_rows =
            MAX(MAX(rows / (4 * workers), 2 * rows / MAX(occupied, FANOUT_MIN)), TEAM_ROWS_MIN);
    begin_phase(round, "join partitions", bytes);
    TRY(workers_run(join->job, workers, small_pairs_worker, &pairs));

    for (uint32_t i = 0; i < round_partitions(round); i++) {
        struct partition_pair pair = pair_at(round, i);
        if (!pair.rows)
            continue;
        if (i == round->fanout && pair.spilled[pair.build]->spill.record_count) {
            report->crossed_keys++;
            TRY(cross_join(join, pair.spilled, workers));
        } else {
            TRY(run_inner_round(round, &pair, report));
        }
        pair_free(join->job, &pair);
    }
    return FARO_OK;
}

static faro_status run_passes(struct round *round, enum join_strategy strategy,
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

    struct row_source *probe = &round->sources[other_side(round->build)];
    begin_phase(round, strategy == STRATEGY_HASH ? "partition" : "probe", stored_bytes(probe));

    TRY(probe_early_rows(round));
    TRY(round_read_rows(round, probe, PASS_UNLIMITED));
    TRY(end_side(round, probe->side));

    TRY(round_sweep(round));
    return join_pairs(round, report);
}

/* `round` has its join, depth, sources and hot key. */
static faro_status run_round(struct round *round, enum join_strategy strategy,
                             struct hash_report *report)
{
    struct job *job = round->join->job;

    round->salt = (round->depth + 1) * SALT_STEP;
    round->hot_key_hash = round->has_hot_key ? join_hash(round->hot_key, round->salt) : 0;
    round->fanout = choose_fanout(round);
    round->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;

    uint32_t count = round_partitions(round);
    round->spilled[SIDE_LEFT] = calloc(count, sizeof(struct spilled_rows));
    round->spilled[SIDE_RIGHT] = calloc(count, sizeof(struct spilled_rows));
    round->tables = calloc(count, sizeof(struct join_table));
    faro_status status = round->spilled[SIDE_LEFT] && round->spilled[SIDE_RIGHT] && round->tables
                             ? run_passes(round, strategy, report)
                             : fail_memory();
    spilled_rows_free(job, round->spilled[SIDE_LEFT], count);
    spilled_rows_free(job, round->spilled[SIDE_RIGHT], count);
    free(round->tables);
    region_free(&round->table_memory);
    return status;
}

faro_status hash_join(struct join *join, struct input *const inputs[2], enum join_strategy strategy,
                      struct hash_report *report)
{
    struct round round = {.join = join};

    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++)
        round.sources[side] = (struct row_source){.side = side, .input = inputs[side]};
    return run_round(&round, strategy, report);
}
