/* Sets a join up, chooses its way, and records what it did. */
#include "jobs/join/join.h"

#include <inttypes.h>
#include <stdlib.h>

#include "jobs/join/aligned.h"
#include "jobs/join/sorted.h"

#define NO_SHUFFLE_ALIGNED "no: both datasets are partitioned alike on the key"
#define SHUFFLE_TO_SORT "yes: both sides are sorted"

const char *join_strategy_name(enum join_strategy strategy)
{
    static const char *const names[] = {"auto", "broadcast", "hash", "merge"};
    return names[strategy];
}

static uint64_t total_bytes(const struct join_options *options)
{
    uint64_t left = options->inputs[SIDE_LEFT]->size_bytes;
    uint64_t right = options->inputs[SIDE_RIGHT]->size_bytes;
    return MAX(left, right) == INPUT_SIZE_UNKNOWN ? INPUT_SIZE_UNKNOWN : left + right;
}

/* Buffers stop growing where they would leave the cache, or gain nothing. Tables get the rest. */
static struct join_memory divide_memory(const struct join *join)
{
    size_t work = join->engine->work_bytes, share = work / join->workers;
    struct join_memory memory = {
        .feed_bytes = MIN(share / 12, 2 * MIB),
        .piece_bytes = MIN(share / 64, 64 * KIB),
        .scatter_bytes = MIN(share / 6, 6 * MIB),
        .port_bytes = MIN(share / 64, 512 * KIB),
        .results_bytes = join->options.sorted ? MIN(share / 6, 16 * MIB) : 0,
    };
    /* An arena outgrows its contents by up to a half, and a port may compress. */
    size_t arenas = (memory.piece_bytes + memory.scatter_bytes + memory.results_bytes) / 2 * 3;
    size_t port = join->output ? output_port_bytes(join->output, memory.port_bytes) : 0;
    size_t buffers = memory.feed_bytes + arenas + port + 2 * spill_load_bytes(join->engine);
    memory.table_bytes = MAX(work - MIN(work, buffers * join->workers), work / 4);
    return memory;
}

static bool merges(const struct join_options *options)
{
    return options->strategy == STRATEGY_MERGE ||
           (options->strategy == STRATEGY_AUTO && options->sorted);
}

static bool goes_aligned(const struct join *join)
{
    enum join_strategy strategy = join->options.strategy;
    return (strategy == STRATEGY_AUTO || strategy == STRATEGY_HASH) && !join->options.sorted &&
           !aligned_obstacle(join);
}

faro_status join_open(const struct join_options *options, struct join **opened)
{
    struct join *join = calloc(1, sizeof *join);
    enum join_how how = options->how;

    if (!join)
        return fail_memory();
    join->engine = options->inputs[SIDE_LEFT]->engine;
    join->options = *options;
    join->workers = engine_workers_for(join->engine, total_bytes(options));
    join->memory = divide_memory(join);
    join->pairs = how != JOIN_SEMI && how != JOIN_ANTI;
    join->alone[SIDE_LEFT][false] = how == JOIN_LEFT || how == JOIN_FULL || how == JOIN_ANTI;
    join->alone[SIDE_LEFT][true] = how == JOIN_SEMI;
    join->alone[SIDE_RIGHT][false] = how == JOIN_RIGHT || how == JOIN_FULL;
    join->shape.stamp_bytes = merges(options) ? STAMP_SIDE_BYTES : options->sorted * STAMP_BYTES;

    faro_status status = join_keys_open(options->inputs, join->keys);
    if (status == FARO_OK)
        status = shape_open(options, join->keys, &join->shape);
    if (status != FARO_OK) {
        join_close(join);
        return status;
    }
    *opened = join;
    return FARO_OK;
}

void join_close(struct join *join)
{
    if (!join)
        return;
    shape_close(&join->shape);
    join_keys_close(join->keys);
    free(join);
}

static void plan_auto(const struct join *join, struct join_plan *plan)
{
    uint64_t left = join->options.inputs[SIDE_LEFT]->size_bytes;
    uint64_t right = join->options.inputs[SIDE_RIGHT]->size_bytes;
    uint64_t smaller = MIN(left, right);

    /* Rows of a usual length take half as much again in a table. */
    if (smaller <= join->memory.table_bytes / 3 * 2) {
        plan->strategy = STRATEGY_BROADCAST;
        plan->method = left < right ? "the left side becomes a table, and the right streams past"
                                    : "the right side becomes a table, and the left streams past";
        plan->shuffle = "no: the smaller side should fit in memory";
        plan->held_bytes = smaller;
    } else if (plan->input_bytes == INPUT_SIZE_UNKNOWN) {
        plan->method = "the sides are read by turns until one proves the smaller";
        plan->shuffle = "maybe: only if the smaller side does not fit in memory";
    } else {
        plan->strategy = STRATEGY_HASH;
        plan->method = "the partitions that fit in memory are joined at once, and the rest later";
        plan->shuffle = "yes: neither side should fit in memory";
    }
}

struct join_plan join_plan(const struct join *join)
{
    const struct join_options *options = &join->options;
    uint64_t bytes = total_bytes(options);
    uint64_t smaller =
        MIN(options->inputs[SIDE_LEFT]->size_bytes, options->inputs[SIDE_RIGHT]->size_bytes);
    struct join_plan plan = {options->strategy, .input_bytes = bytes, .held_bytes = bytes};

    if (options->inputs[SIDE_LEFT]->dataset && options->inputs[SIDE_RIGHT]->dataset)
        plan.misalignment = aligned_obstacle(join);
    if (merges(options)) {
        plan.strategy = STRATEGY_MERGE;
        plan.method = "both sides are sorted by key, and merged";
        plan.shuffle = SHUFFLE_TO_SORT;
    } else if (goes_aligned(join)) {
        plan.strategy = STRATEGY_HASH;
        plan.method = "partition by partition";
        plan.shuffle = NO_SHUFFLE_ALIGNED;
        plan.held_bytes = 0;
    } else if (options->strategy == STRATEGY_BROADCAST) {
        plan.method = "the smaller side becomes a table, and the other streams past";
        plan.shuffle = options->sorted ? "yes: the rows are sorted" : "no: a side is broadcast";
        plan.held_bytes = options->sorted ? bytes : smaller;
    } else if (options->strategy == STRATEGY_HASH) {
        plan.method = "both sides are partitioned by key, and joined a partition at a time";
        plan.shuffle = "yes: --strategy hash asks for it";
    } else {
        plan_auto(join, &plan);
    }
    return plan;
}

static void note_skew(struct stats *stats, const struct hash_report *report)
{
    if (report->inner_rounds)
        stats_note(stats, "skew",
                   "%" PRIu64 " partitions were partitioned again; %" PRIu64
                   " keys were joined block by block",
                   report->inner_rounds, report->crossed_keys);
}

static faro_status run_aligned(struct join *join)
{
    struct stats *stats = &join->engine->stats;
    struct hash_report report = {0};

    TRY(aligned_join(join, &report));
    stats_note(stats, "strategy", "%s", join_strategy_name(STRATEGY_HASH));
    stats_note(stats, "shuffle", "%s",
               report.shuffled ? "yes: only within partitions that did not fit in memory"
                               : NO_SHUFFLE_ALIGNED);
    note_skew(stats, &report);
    return FARO_OK;
}

static faro_status run_hash(struct join *join)
{
    struct stats *stats = &join->engine->stats;
    struct hash_report report = {0};

    TRY(hash_join(join, join->options.inputs, join->options.strategy, &report));
    stats_note(stats, "strategy", "%s",
               join_strategy_name(report.shuffled ? STRATEGY_HASH : STRATEGY_BROADCAST));
    stats_note(stats, "build_side", "%s", report.build == SIDE_LEFT ? "left" : "right");
    if (report.shuffled)
        stats_note(stats, "shuffle", "yes: %" PRIu64 " of %" PRIu64 " partitions", report.shuffled,
                   report.partitions);
    else
        stats_note(stats, "shuffle", "no: the smaller side fitted in memory");
    note_skew(stats, &report);
    return FARO_OK;
}

static faro_status run_hash_and_sort(struct join *join)
{
    struct runs results = {.engine = join->engine, .order.by_value = true};

    join->results = &results;
    faro_status status = run_hash(join);
    join->results = NULL;
    if (status == FARO_OK)
        status = merge_results(join, &results);
    runs_free(&results);
    return status;
}

static faro_status run_strategy(struct join *join)
{
    if (merges(&join->options)) {
        stats_note(&join->engine->stats, "strategy", "%s", join_strategy_name(STRATEGY_MERGE));
        stats_note(&join->engine->stats, "shuffle", SHUFFLE_TO_SORT);
        return merge_join(join);
    }
    if (join->options.sorted)
        return run_hash_and_sort(join);
    return goes_aligned(join) ? run_aligned(join) : run_hash(join);
}

faro_status join_run(struct join *join, struct output *output)
{
    struct input *const *inputs = join->options.inputs;
    _Atomic uint64_t empty_keys[2] = {0};

    join->output = output;
    join->memory = divide_memory(join);
    join->empty_keys = empty_keys;
    faro_status status = run_strategy(join);
    join->empty_keys = NULL;
    TRY(status);
    TRY(input_finish(inputs[SIDE_LEFT]));
    TRY(input_finish(inputs[SIDE_RIGHT]));
    if (empty_keys[SIDE_LEFT] && empty_keys[SIDE_RIGHT] && join->options.warn)
        join->options.warn("the key is empty in %" PRIu64 " of %s's rows and %" PRIu64 " of %s's, "
                           "and these all match each other; with --null '' they match nothing",
                           empty_keys[SIDE_LEFT], inputs[SIDE_LEFT]->name, empty_keys[SIDE_RIGHT],
                           inputs[SIDE_RIGHT]->name);
    return FARO_OK;
}
