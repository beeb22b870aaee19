#include "ops/mapreduce/reduce_phase.h"

#include <stdlib.h>

#include "format/scan.h"
#include "ops/mapreduce/sort_buffer.h"
#include "ops/phases.h"

#define NO_PARTITION UINT32_MAX

struct reduce_worker {
    struct mapreduce *mapreduce;
    struct worker *worker;
    struct script reducer;
    struct sink_writer writer;
    uint32_t partition;
};

static faro_status take_reduced(void *context, uint8_t *data, size_t size)
{
    struct reduce_worker *own = context;
    struct bytes text = {data, size};
    return sink_write(&own->writer, text, (struct bytes){0}, scan_count(text, '\n'));
}

static faro_status finish_reducer(struct reduce_worker *own)
{
    return script_is_running(&own->reducer) ? script_finish(&own->reducer) : FARO_OK;
}

/* Comes before any of a partition's records, so that an empty one has no reducer. */
static faro_status enter_partition(struct reduce_worker *own, uint32_t partition)
{
    const struct mapreduce *mapreduce = own->mapreduce;
    const struct input *input = mapreduce->input;
    if (partition == own->partition)
        return FARO_OK;
    TRY(finish_reducer(own));
    own->partition = partition;
    TRY(sink_set_file(&own->writer, partition));
    if (!mapreduce->commands[ROLE_REDUCER])
        return FARO_OK;
    TRY(script_start(&own->reducer, partition, mapreduce->in_place ? input->name : NULL));
    return mapreduce->commands[ROLE_MAPPER]
               ? FARO_OK
               : script_write(&own->reducer, mapreduce_header(mapreduce), (struct bytes){0});
}

static faro_status write_sorted(struct reduce_worker *own, const struct selection *sorted,
                                unsigned prefix_bytes)
{
    if (script_is_running(&own->reducer))
        return sorted_write(sorted, prefix_bytes, &own->reducer);
    for (size_t i = 0; i < sorted->count; i++) {
        struct sorted_line line = sorted_line(own->mapreduce, sorted, i, prefix_bytes);
        while (line.copies--)
            TRY(sink_write_record(&own->writer, line.head, line.tail));
    }
    return FARO_OK;
}

static faro_status reduce_group_slice(void *context, struct worker *unused,
                                      const struct slice *slice)
{
    (void)unused;
    struct reduce_worker *own = context;
    const struct selection *sorted = &slice->records;
    unsigned prefix_bytes = partition_prefix_bytes(own->mapreduce);
    for (size_t begin = 0, end; begin < sorted->count; begin = end) {
        TRY(enter_partition(own, sorted_partition(sorted, begin, prefix_bytes)));
        end = sorted_find(sorted, own->partition + 1, prefix_bytes);
        struct selection range = selection_range(sorted, begin, end);
        TRY(write_sorted(own, &range, prefix_bytes));
    }
    return FARO_OK;
}

static faro_status reduce_group(struct reduce_worker *own, uint32_t group)
{
    return merge_alone(&own->mapreduce->groups[group], own->worker,
                       mapreduce_merge_bytes(own->mapreduce), reduce_group_slice, own);
}

struct stored_partition {
    struct reduce_worker *own;
    uint32_t number;
    struct runs runs;
};

static faro_status reduce_stored_batch(void *context, struct worker *worker,
                                       struct batch_reader *reader, const struct input_batch *batch)
{
    (void)worker, (void)reader;
    const struct stored_partition *stored = context;
    struct reduce_worker *own = stored->own;
    const struct records *records = &batch->records;
    struct bytes text = {records->values + records->value_at[0], records_bytes(records)};
    TRY(enter_partition(own, stored->number));
    return script_is_running(&own->reducer)
               ? script_write(&own->reducer, text, (struct bytes){0})
               : sink_write(&own->writer, text, (struct bytes){0}, records->count);
}

static faro_status reduce_stored_slice(void *context, struct worker *unused,
                                       const struct slice *slice)
{
    (void)unused;
    const struct stored_partition *stored = context;
    TRY(enter_partition(stored->own, stored->number));
    return write_sorted(stored->own, &slice->records, 0);
}

/* Reads one of the dataset's partitions, and sorts it unless its order is to be kept. */
static faro_status reduce_stored(struct reduce_worker *own, uint32_t number)
{
    const struct mapreduce *mapreduce = own->mapreduce;
    struct stored_partition stored = {own, number, {.job = mapreduce->job}};
    struct read_phase phase = {
        .runs = &stored.runs,
        .batches = {.key = mapreduce->order, .extra_bytes = KEY_SORT_BYTES},
        .add = mapreduce->order ? NULL : reduce_stored_batch,
        .memory_bytes = mapreduce_merge_bytes(mapreduce),
    };
    TRY(input_open_partitions(mapreduce->input, number, number + 1, &phase.input));
    faro_status status = read_phase_run_alone(&phase, own->worker, &stored);
    input_close(phase.input);
    own->worker->position = (struct position){0};
    if (!status && stored.runs.count) {
        status = worker_release_memory(own->worker)
                     ?: merge_alone(&stored.runs, own->worker, phase.memory_bytes,
                                    reduce_stored_slice, &stored);
    }
    runs_free(&stored.runs);
    return status;
}

static uint32_t task_count(const struct mapreduce *mapreduce)
{
    return mapreduce->in_place ? mapreduce->partitions : mapreduce->group_count;
}

static faro_status take_tasks(struct reduce_worker *own)
{
    struct mapreduce *mapreduce = own->mapreduce;
    for (uint32_t task; (task = mapreduce->tasks_taken++) < task_count(mapreduce);) {
        TRY((mapreduce->in_place ? reduce_stored : reduce_group)(own, task));
        TRY(finish_reducer(own));
    }
    return FARO_OK;
}

static faro_status reduce_on_worker(struct worker *worker, void *context)
{
    struct mapreduce *mapreduce = context;
    struct reduce_worker own = {
        .mapreduce = mapreduce,
        .worker = worker,
        .reducer = {mapreduce, worker, ROLE_REDUCER, take_reduced, .context = &own},
        .partition = NO_PARTITION,
    };
    size_t writer_bytes = MIN(sink_writer_bytes(mapreduce->sink, UNORDERED_PIECE_BYTES),
                              mapreduce_worker_bytes(mapreduce) / 8);
    faro_status status =
        sink_writer_open(&own.writer, mapreduce->sink, worker, writer_bytes) ?: take_tasks(&own);
    script_close(&own.reducer);
    return sink_writer_close(&own.writer, status);
}

static int compare_larger_first(const void *a, const void *b)
{
    uint64_t x = ((const struct runs *)a)->bytes, y = ((const struct runs *)b)->bytes;
    return (x < y) - (x > y);
}

faro_status reduce_phase_run(struct mapreduce *mapreduce)
{
    struct job *job = mapreduce->job;
    uint64_t total_bytes = mapreduce->in_place ? mapreduce->input->stored_bytes : 0;
    for (uint32_t group = 0; group < mapreduce->group_count; group++)
        total_bytes += mapreduce->groups[group].bytes;
    /* Small groups come last, so that the workers end together. */
    if (mapreduce->group_count)
        qsort(mapreduce->groups, mapreduce->group_count, sizeof *mapreduce->groups,
              compare_larger_first);
    stats_phase(&job->stats, "reduce", total_bytes);
    return workers_run(job, CLAMP(task_count(mapreduce), 1, job->workers), reduce_on_worker,
                       mapreduce);
}
