/* Plans a reduce job and runs its phases. */
#include "ops/reduce/reduce.h"

#include <inttypes.h>

#include "base/option_names.h"
#include "dataset/read_plan.h"
#include "ops/reduce/query_binding.h"
#include "source/findings.h"

/* Smaller tasks are mostly set-up; larger ones outgrow the processor's cache for nothing. */
#define TASK_MIN_BYTES (64 * KIB)
#define TASK_MAX_BYTES (8 * MIB)
#define TASKS_PER_WORKER 8
/* The largest task for one worker, in multiples of its memory. */
#define ALONE_BUDGETS 4
#define LARGE_RECORD_BYTES (64 * KIB) /* on average */

/*
 * A dataset that is partitioned on the key is reduced in place, with no shuffle. The read planner
 * joins neighbouring partitions into tasks. Workers take one task each at a time, except that a
 * task large enough to keep the others waiting gets the whole team.
 */
struct reduce_task {
    uint32_t partition_begin, partition_end;
    bool shared;
};

struct reduce_tasks {
    struct reduce *reduce;
    uint64_t shared_bytes; /* a larger task gets the whole team */
    struct region list;
    size_t count;
    _Atomic size_t next;
};

static const struct reduce_task *task_at(const struct reduce_tasks *tasks, size_t index)
{
    return (const struct reduce_task *)tasks->list.data + index;
}

static faro_status add_task(void *context, faro_range range, uint64_t bytes)
{
    struct reduce_tasks *tasks = context;
    TRY(region_grow(&tasks->list, tasks->reduce->job->budget,
                    (tasks->count + 1) * sizeof(struct reduce_task)));
    ((struct reduce_task *)tasks->list.data)[tasks->count++] = (struct reduce_task){
        range.partition_begin, range.partition_end, bytes > tasks->shared_bytes};
    return FARO_OK;
}

static faro_status open_task(const struct reduce *reduce, const struct reduce_task *task,
                             struct input **input)
{
    return input_open_partitions(reduce->query.input, task->partition_begin, task->partition_end,
                                 input);
}

static faro_status take_tasks(struct reduce_tasks *tasks, struct sink_writer *writer)
{
    for (size_t index; (index = tasks->next++) < tasks->count;) {
        struct input *input;
        if (task_at(tasks, index)->shared)
            continue;
        TRY(open_task(tasks->reduce, task_at(tasks, index), &input));
        faro_status status = pass_alone(tasks->reduce, input, writer);
        input_close(input);
        TRY(status);
    }
    return FARO_OK;
}

static faro_status work(struct worker *worker, void *context)
{
    struct reduce_tasks *tasks = context;
    struct sink_writer writer;
    faro_status status =
        sink_writer_open(&writer, tasks->reduce->sink, worker, pass_writer_bytes(worker));
    return sink_writer_close(&writer, status ?: take_tasks(tasks, &writer));
}

static faro_status reduce_together(struct reduce *reduce, const struct reduce_task *task)
{
    struct team_pass pass = {0};
    struct input *input;

    TRY(open_task(reduce, task, &input));
    faro_status status = pass_combine(&pass, reduce, input);
    input_close(input);
    status = status ?: pass_write(&pass);
    pass_close(&pass);
    return status;
}

static faro_status plan_and_run(struct reduce_tasks *tasks)
{
    struct job *job = tasks->reduce->job;
    const struct input *input = tasks->reduce->query.input;
    unsigned workers = job_workers_for(job, input->size_bytes);
    uint64_t share = input->dataset->manifest.bytes / workers;
    struct plan_options plan = {
        .target_bytes = CLAMP(share / TASKS_PER_WORKER, TASK_MIN_BYTES, TASK_MAX_BYTES)};

    /* Only a team reads in rounds, which keep the runs of a task of any size few. */
    uint64_t most_bytes = ALONE_BUDGETS * job->work_bytes / workers;
    tasks->shared_bytes =
        MAX(workers > 1 ? MIN(share / 2, most_bytes) : most_bytes, plan.target_bytes);
    /* Only readers of the same input take turns with the memory for an oversize record. */
    if (input->size_bytes / MAX(input->dataset->manifest.records, 1) > LARGE_RECORD_BYTES)
        tasks->shared_bytes = 0;
    TRY(plan_tasks(input->dataset, &plan, add_task, tasks));
    TRY(workers_run(job, workers, work, tasks));
    for (size_t i = 0; i < tasks->count; i++)
        if (task_at(tasks, i)->shared)
            TRY(reduce_together(tasks->reduce, task_at(tasks, i)));
    return FARO_OK;
}

static faro_status reduce_in_place(struct reduce *reduce)
{
    struct reduce_tasks tasks = {.reduce = reduce};
    faro_status status = plan_and_run(&tasks);
    region_free(&tasks.list);
    return status;
}

/* Why a key's records might lie in several partitions, or NULL if they cannot. */
static const char *reason_to_shuffle(const struct reduce *reduce)
{
    const struct input *input = reduce->query.input;
    if (!input->dataset)
        return "yes: the input is not one dataset that is partitioned on the key";
    const struct schema *schema = &input->dataset->manifest.schema;
    if (!format_equal(&schema->format, &input->format))
        return "yes: the dataset was partitioned in another format";
    if (schema->partitioning.partitioner == PARTITIONER_CUSTOM ||
        schema->partitioning.partitioner == PARTITIONER_ROUND_ROBIN ||
        !partitioning_has_key(&schema->partitioning, input->key))
        return "yes: the dataset is not partitioned on the key";
    if (reduce->request.sorted)
        return "yes: {sorted} merges the keys of all partitions";
    return NULL;
}

static faro_status plan_reduce(struct operation *operation)
{
    struct reduce *reduce = operation->state;
    struct plan *plan = &operation->plan;
    const struct input *input = operation->inputs[0];
    reduce->job = operation->job;
    TRY(query_open(&reduce->query, input, &reduce->request));

    bool is_total = reduce->query.grouping == GROUPING_TOTAL;
    reduce->shuffle = is_total ? "no: a total has no key" : reason_to_shuffle(reduce);
    reduce->in_place = !reduce->shuffle;
    if (reduce->in_place)
        reduce->shuffle = "no: the dataset is already partitioned on the key";
    notes_set(&plan->notes, "format", "%s", input_format_name(input).text);
    notes_set(&plan->notes, "shuffle", "%s", spell_options(reduce->shuffle).text);
    if (reduce->in_place)
        notes_set(&plan->notes, "strategy",
                  "reduce %u partitions in place; only one that outgrows memory spills",
                  input->dataset->partitions);
    else
        notes_set(
            &plan->notes, "strategy", "%s",
            reduce->query.series_count
                ? "count how often each group has each value, then merge those counts in order"
            : is_total ? "one running total for each worker"
                       : "combine in a table for each worker, then merge by key; the spills "
                         "below are for keys that never repeat");
    bool holds_nothing = (is_total && !reduce->query.series_count) || reduce->in_place;
    plan->held_bytes = holds_nothing ? 0 : input->size_bytes;
    plan->writes_every_record = false;
    plan->may_hold_far_less = true;
    operation->output.expected_bytes = 0;
    struct format *format = &operation->output.schema.format;
    *format = reduce->query.row_format;
    /* A row of columns is one line, even if it comes from records of several. */
    if (format->kind <= FORMAT_FASTA && reduce->query.grouping != GROUPING_RECORD) {
        format->kind = FORMAT_LINES;
        format->lines = 1;
    }
    return rows_make_preamble(&reduce->query, &reduce->preamble, &operation->output.schema.header);
}

/* JSON has no header to check a name against, so a misspelled one shows only at the end. */
static faro_status check_columns_met(const struct reduce *reduce)
{
    const struct query *query = &reduce->query;
    TRY(input_finish(query->input));
    if (query->keys_suffice || !reduce->job->stats.records_in)
        return FARO_OK;
    for (size_t i = 0; i < query->columns.count; i++)
        if (!(reduce->columns_met >> i & 1))
            return input_refuse_member(query->input, query->columns.at[i].name);
    return FARO_OK;
}

static faro_status run_reduce(struct operation *operation)
{
    struct reduce *reduce = operation->state;
    struct input *input = operation->inputs[0];
    struct stats *stats = &reduce->job->stats;
    struct team_pass pass = {0};

    reduce->sink = operation->sink;
    notes_set(&stats->notes, "shuffle", "%s", spell_options(reduce->shuffle).text);
    stats_phase(stats, "combine", input->stored_bytes);
    faro_status status =
        reduce->in_place ? reduce_in_place(reduce) : pass_combine(&pass, reduce, input);
    status = status ?: check_columns_met(reduce);
    if (!status && !reduce->in_place)
        status = pass_write(&pass);
    notes_set(&stats->notes, "combiner",
              "passed on %" PRIu64 " partial aggregates, %" PRIu64 " of them around the tables",
              reduce->passed_on, reduce->bypassed);
    pass_close(&pass);
    return status;
}

static void close_reduce(struct operation *operation)
{
    struct reduce *reduce = operation->state;
    query_close(&reduce->query);
    region_free(&reduce->preamble);
}

const struct operator_methods reduce_operator = {plan_reduce, run_reduce, close_reduce};
