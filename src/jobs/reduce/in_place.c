/*
 * The read planner joins neighbouring partitions into tasks. Workers take one task each at a time,
 * except that a task large enough to keep the others waiting gets the whole team.
 */
#include "jobs/reduce/in_place.h"

#include "shuffle/plan.h"

/* Smaller tasks are mostly set-up; larger ones outgrow the processor's cache for nothing. */
#define TASK_MIN_BYTES (64 * KIB)
#define TASK_MAX_BYTES (8 * MIB)
#define TASKS_PER_WORKER 8
#define LARGE_RECORD_BYTES (64 * KIB) /* on average */

struct task {
    uint32_t partition_begin, partition_end;
    bool shared;
};

struct tasks {
    struct passes *passes;
    uint64_t shared_bytes; /* a larger task gets the whole team */
    struct region list;
    size_t count;
    _Atomic size_t next;
};

static const struct task *task_at(const struct tasks *tasks, size_t index)
{
    return (const struct task *)tasks->list.data + index;
}

static faro_status add_task(void *context, struct read_range range, uint64_t bytes)
{
    struct tasks *tasks = context;
    TRY(region_grow(&tasks->list, &tasks->passes->engine->budget,
                    (tasks->count + 1) * sizeof(struct task)));
    ((struct task *)tasks->list.data)[tasks->count++] =
        (struct task){range.partition_begin, range.partition_end, bytes > tasks->shared_bytes};
    return FARO_OK;
}

static faro_status open_task(const struct passes *passes, const struct task *task,
                             struct input **input)
{
    return input_open_partitions(passes->query->input, task->partition_begin, task->partition_end,
                                 input);
}

static faro_status take_tasks(struct tasks *tasks, struct worker *worker, struct rows *rows)
{
    for (size_t index; (index = tasks->next++) < tasks->count;) {
        struct input *input;
        if (task_at(tasks, index)->shared)
            continue;
        TRY(open_task(tasks->passes, task_at(tasks, index), &input));
        faro_status status = pass_alone(tasks->passes, worker, input, rows);
        input_close(input);
        TRY(status);
    }
    return port_finish(&rows->port);
}

static faro_status work(struct worker *worker, void *context)
{
    struct tasks *tasks = context;
    struct passes *passes = tasks->passes;
    struct rows rows;

    faro_status status =
        rows_open(&rows, passes->query, passes->output, worker, pass_port_bytes(worker));
    if (!status)
        status = take_tasks(tasks, worker, &rows);
    rows_close(&rows);
    return status;
}

static faro_status reduce_together(struct passes *passes, const struct task *task)
{
    struct runs runs = pass_runs(passes);
    struct input *input;

    TRY(open_task(passes, task, &input));
    stats_phase(&passes->engine->stats, "combine", input->stored_bytes);
    faro_status status = pass_combine(passes, input, &runs);
    input_close(input);
    if (!status)
        status = pass_merge(passes, &runs);
    runs_free(&runs);
    return status;
}

static faro_status plan_and_run(struct tasks *tasks)
{
    struct faro_engine *engine = tasks->passes->engine;
    const struct input *input = tasks->passes->query->input;
    unsigned workers = engine_workers_for(engine, input->size_bytes);
    uint64_t share = input->dataset->manifest.bytes / workers;
    struct plan_options plan = {
        .target_bytes = CLAMP(share / TASKS_PER_WORKER, TASK_MIN_BYTES, TASK_MAX_BYTES)};

    tasks->shared_bytes = workers > 1 ? MAX(share / 2, plan.target_bytes) : UINT64_MAX;
    /* Only feeds of one input take turns with the memory for an outsize record. */
    if (input->size_bytes / MAX(input->dataset->manifest.records, 1) > LARGE_RECORD_BYTES)
        tasks->shared_bytes = 0;
    TRY(plan_tasks(input->dataset, &plan, add_task, tasks));
    TRY(workers_run(engine, workers, work, tasks));
    for (size_t i = 0; i < tasks->count; i++)
        if (task_at(tasks, i)->shared)
            TRY(reduce_together(tasks->passes, task_at(tasks, i)));
    return FARO_OK;
}

faro_status reduce_in_place(struct passes *passes)
{
    struct tasks tasks = {.passes = passes};
    faro_status status = plan_and_run(&tasks);
    region_free(&tasks.list);
    return status;
}
