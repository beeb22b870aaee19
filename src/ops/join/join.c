/* Sets a join up, chooses its strategy, and records what it did. */
#include "ops/join/join.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ops/join/merge_join.h"
#include "ops/join/partitioned_join.h"

#define NO_SHUFFLE_PARTITIONED "no: both datasets are partitioned alike on the key"
#define SHUFFLE_TO_SORT "yes: both sides are sorted"
#define RUN_LIST_BYTES (2 * KIB) /* about what a run and its list of blocks take */

static const char *join_strategy_name(enum join_strategy strategy)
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
    size_t work = join->job->work_bytes, share = work / join->workers;
    struct join_memory memory = {
        .batch_bytes = MIN(share / 12, 2 * MIB),
        .piece_bytes = MIN(share / 64, 64 * KIB),
        .spilling_bytes = MIN(share / 6, 6 * MIB),
        .writer_bytes = MIN(share / 32, MIB),
        .results_bytes = join->options.sorted ? MIN(share / 6, 16 * MIB) : 0,
        .result_runs = MAX(share / 16 / RUN_LIST_BYTES, 32),
    };
    /* A record buffer outgrows its contents by up to a half. */
    size_t row_bytes = (memory.piece_bytes + memory.spilling_bytes + memory.results_bytes) / 2 * 3;
    size_t buffers =
        memory.batch_bytes + row_bytes + memory.writer_bytes + 2 * spill_load_bytes(join->job);
    memory.table_bytes = MAX(work - MIN(work, buffers * join->workers), work / 4);
    return memory;
}

static bool merges(const struct join_options *options)
{
    return options->strategy == STRATEGY_MERGE ||
           (options->strategy == STRATEGY_AUTO && options->sorted);
}

static bool joins_by_partition(const struct join *join)
{
    enum join_strategy strategy = join->options.strategy;
    return (strategy == STRATEGY_AUTO || strategy == STRATEGY_HASH) && !join->options.sorted &&
           !partitioned_join_obstacle(join);
}

static void describe(struct plan *plan, enum join_strategy strategy, const char *method,
                     const char *shuffle)
{
    notes_set(&plan->notes, "strategy", "%s: %s", join_strategy_name(strategy), method);
    notes_set(&plan->notes, "shuffle", "%s", spell_options(shuffle).text);
}

/* What the inputs' sizes suggest. The run decides by what it meets. */
static void predict(const struct join *join, struct plan *plan)
{
    const struct join_options *options = &join->options;
    uint64_t left = options->inputs[SIDE_LEFT]->size_bytes,
             right = options->inputs[SIDE_RIGHT]->size_bytes;
    uint64_t smaller = MIN(left, right);

    if (merges(options)) {
        describe(plan, STRATEGY_MERGE, "both sides are sorted by key, and merged", SHUFFLE_TO_SORT);
    } else if (joins_by_partition(join)) {
        describe(plan, STRATEGY_HASH, "partition by partition", NO_SHUFFLE_PARTITIONED);
        plan->held_bytes = 0;
    } else if (options->strategy == STRATEGY_BROADCAST) {
        describe(plan, STRATEGY_BROADCAST,
                 "the smaller side becomes a table, and the other streams past",
                 options->sorted ? "yes: the rows are sorted" : "no: a side is broadcast");
        plan->held_bytes = options->sorted ? plan->input_bytes : smaller;
    } else if (options->strategy == STRATEGY_HASH) {
        describe(plan, STRATEGY_HASH,
                 "both sides are partitioned by key, and joined a partition at a time",
                 "yes: {strategy hash} asks for it");
    } else if (smaller <= join->memory.table_bytes / 3 * 2) { /* a table takes 1.5 times its rows */
        describe(plan, STRATEGY_BROADCAST,
                 left < right ? "the left side becomes a table, and the right streams past"
                              : "the right side becomes a table, and the left streams past",
                 "no: the smaller side should fit in memory");
        plan->held_bytes = smaller;
    } else if (plan->input_bytes == INPUT_SIZE_UNKNOWN) {
        describe(plan, STRATEGY_AUTO, "the sides are read by turns until one proves the smaller",
                 "maybe: only if the smaller side does not fit in memory");
    } else {
        describe(plan, STRATEGY_HASH,
                 "the partitions that fit in memory are joined at once, and the rest later",
                 "yes: neither side should fit in memory");
    }
    if (options->inputs[SIDE_LEFT]->dataset && options->inputs[SIDE_RIGHT]->dataset &&
        partitioned_join_obstacle(join))
        notes_set(&plan->notes, "datasets", "%s", partitioned_join_obstacle(join));
}

static faro_status plan_join(struct operation *operation)
{
    struct join *join = operation->state;
    struct join_options *options = &join->options;
    struct plan *plan = &operation->plan;
    enum join_how how = options->how;

    join->job = operation->job;
    memcpy(options->inputs, operation->inputs, sizeof options->inputs);
    plan->input_bytes = plan->held_bytes = operation->output.expected_bytes = total_bytes(options);
    plan->writes_every_record = false;
    join->workers = job_workers_for(join->job, plan->input_bytes);
    join->memory = divide_memory(join);
    join->pairs = how != JOIN_SEMI && how != JOIN_ANTI;
    join->alone[SIDE_LEFT][false] = how == JOIN_LEFT || how == JOIN_FULL || how == JOIN_ANTI;
    join->alone[SIDE_LEFT][true] = how == JOIN_SEMI;
    join->alone[SIDE_RIGHT][false] = how == JOIN_RIGHT || how == JOIN_FULL;
    join->layout.row_id_bytes =
        merges(options) ? ROW_ID_SIDE_BYTES : options->sorted * ROW_ID_BYTES;
    TRY(join_keys_open(options->inputs, join->keys));
    TRY(layout_open(options, join->keys, &join->layout));
    operation->output.schema.header = layout_text(&join->layout, LAYOUT_PREAMBLE);
    if (join->layout.kind == LAYOUT_TYPED) {
        struct schema *schema = &operation->output.schema;
        schema->format = format_of_kind(FORMAT_TYPED);
        schema->format.schema = &join->layout.typed.schema;
        schema->names = (struct bytes){0};
    }
    predict(join, plan);
    return FARO_OK;
}

static faro_status run_hash(struct join *join)
{
    struct notes *notes = &join->job->stats.notes;
    struct hash_report report = {0};
    bool by_partition = joins_by_partition(join);
    TRY(by_partition ? partitioned_join(join, &report)
                     : hash_join(join, join->options.inputs, join->options.strategy, &report));
    notes_set(
        notes, "strategy", "%s",
        join_strategy_name(by_partition || report.shuffled ? STRATEGY_HASH : STRATEGY_BROADCAST));
    if (!by_partition)
        notes_set(notes, "build_side", "%s", report.build == SIDE_LEFT ? "left" : "right");
    if (!report.shuffled)
        notes_set(notes, "shuffle", "%s",
                  by_partition ? NO_SHUFFLE_PARTITIONED : "no: the smaller side fitted in memory");
    else if (by_partition)
        notes_set(notes, "shuffle", "yes: only within partitions that did not fit in memory");
    else
        notes_set(notes, "shuffle", "yes: %" PRIu64 " of %" PRIu64 " partitions", report.shuffled,
                  report.partitions);
    if (report.inner_rounds)
        notes_set(notes, "skew",
                  "%" PRIu64 " partitions were partitioned again; %" PRIu64
                  " keys were joined block by block",
                  report.inner_rounds, report.crossed_keys);
    return FARO_OK;
}

static faro_status run_hash_and_sort(struct join *join)
{
    struct runs *results = calloc(join->workers, sizeof *results);
    if (!results)
        return fail_memory();
    for (unsigned i = 0; i < join->workers; i++)
        results[i] = (struct runs){.job = join->job, .order.by_value = true};

    join->results = results;
    faro_status status = run_hash(join);
    join->results = NULL;
    status = status ?: merge_results(join, results);
    for (unsigned i = 0; i < join->workers; i++)
        runs_free(&results[i]);
    free(results);
    return status;
}

static faro_status run_strategy(struct join *join)
{
    if (merges(&join->options)) {
        notes_set(&join->job->stats.notes, "strategy", "%s", join_strategy_name(STRATEGY_MERGE));
        notes_set(&join->job->stats.notes, "shuffle", SHUFFLE_TO_SORT);
        return merge_join(join);
    }
    return join->options.sorted ? run_hash_and_sort(join) : run_hash(join);
}

static faro_status run_join(struct operation *operation)
{
    struct join *join = operation->state;
    struct input *const *inputs = join->options.inputs;
    _Atomic uint64_t empty_keys[2] = {0};

    join->sink = operation->sink;
    join->memory = divide_memory(join); /* the sink's codec may have taken some */
    join->empty_keys = empty_keys;
    faro_status status = run_strategy(join);
    join->empty_keys = NULL;
    if (!status && empty_keys[SIDE_LEFT] && empty_keys[SIDE_RIGHT])
        job_warn(join->job,
                 "the key is empty in %" PRIu64 " of %s's rows and %" PRIu64
                 " of %s's, and these all match each other; with {null ''} they match nothing",
                 empty_keys[SIDE_LEFT], inputs[SIDE_LEFT]->name, empty_keys[SIDE_RIGHT],
                 inputs[SIDE_RIGHT]->name);
    return status;
}

static void close_join(struct operation *operation)
{
    struct join *join = operation->state;
    layout_close(&join->layout);
    join_keys_close(join->keys);
}

const struct operator_methods join_operator = {plan_join, run_join, close_join};
