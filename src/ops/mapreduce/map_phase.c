/*
 *     input -> [ mapper ] -> [ sort by key -> combiner ] -> sort by partition and key -> runs
 *
 * A mapper is given one unbroken stretch of one operand, and all its runs take the position where
 * that begins. So the merge puts the values of a key in the order of the input that they came from.
 */
#include "ops/mapreduce/map_phase.h"

#include <stdlib.h>

#include "ops/mapreduce/sort_buffer.h"
#include "ops/phases.h"

/* The largest is the size of Hadoop's splits. */
#define SPLIT_BYTES_MAX (128 * MIB)
#define SPLIT_BYTES_LEAST (2 * MIB)

struct map_worker {
    struct mapreduce *mapreduce;
    struct worker *worker;
    struct script mapper, combiner;
    struct sort_buffer uncombined, partitioned;
    struct position began, next; /* of the current stretch of input */
    uint32_t mapper_number;
};

static struct sort_buffer *first_buffer(struct map_worker *own)
{
    return own->mapreduce->commands[ROLE_COMBINER] ? &own->uncombined : &own->partitioned;
}

/* Sort buffers get half of a worker's memory at most, and grow to that only as they must. */
static void set_limits(struct map_worker *own)
{
    const struct mapreduce *mapreduce = own->mapreduce;
    bool combines = mapreduce->commands[ROLE_COMBINER];
    uint64_t expected_bytes = 0;
    for (uint32_t group = 0; group < mapreduce->group_count; group++)
        expected_bytes += 2 * mapreduce->groups[group].bytes;
    if (mapreduce->input->size_bytes != INPUT_SIZE_UNKNOWN)
        expected_bytes = MAX(expected_bytes, mapreduce->input->size_bytes);
    size_t most_bytes = mapreduce_worker_bytes(mapreduce) / (combines ? 4 : 2);
    own->uncombined.limit_bytes = most_bytes;
    own->partitioned.limit_bytes =
        runs_batch_bytes(mapreduce->groups, most_bytes, 1, expected_bytes);
}

static faro_status add_runs(void *context, const struct selection *sorted)
{
    struct map_worker *own = context;
    const struct mapreduce *mapreduce = own->mapreduce;
    size_t begin = 0;
    for (uint32_t group = 0; group < mapreduce->group_count; group++) {
        uint64_t next_partition = (group + 1) * mapreduce->partitions / mapreduce->group_count;
        size_t end = sorted_find(sorted, next_partition, own->partitioned.prefix_bytes);
        struct selection range = selection_range(sorted, begin, end);
        if (range.count)
            TRY(runs_add_sorted(&mapreduce->groups[group], own->worker, &range, own->began,
                                range.count));
        begin = end;
    }
    set_limits(own);
    return FARO_OK;
}

/* One combiner takes all the partitions at once, and its lines are given theirs afterwards. */
static faro_status combine(void *context, const struct selection *sorted)
{
    struct map_worker *own = context;
    TRY(script_start(&own->combiner, own->mapper_number, NULL));
    TRY(sorted_write(sorted, 0, &own->combiner));
    return script_finish(&own->combiner);
}

static faro_status take_mapped(void *context, uint8_t *data, size_t size)
{
    struct map_worker *own = context;
    return sort_buffer_add_output(first_buffer(own), &own->mapper, data, size);
}

static faro_status take_combined(void *context, uint8_t *data, size_t size)
{
    struct map_worker *own = context;
    return sort_buffer_add_output(&own->partitioned, &own->combiner, data, size);
}

static faro_status finish_mapper(struct map_worker *own)
{
    return script_is_running(&own->mapper) ? script_finish(&own->mapper) : FARO_OK;
}

static faro_status end_stretch(struct map_worker *own)
{
    TRY(finish_mapper(own));
    TRY(sort_buffer_flush(&own->uncombined));
    return sort_buffer_flush(&own->partitioned);
}

static void end_long_line_turn(const struct map_worker *own)
{
    struct mapreduce *mapreduce = own->mapreduce;
    pthread_mutex_lock(&mapreduce->mutex);
    if (mapreduce->long_line_worker == own->worker)
        mapreduce->long_line_worker = NULL;
    pthread_cond_broadcast(&mapreduce->long_line_done);
    pthread_mutex_unlock(&mapreduce->mutex);
}

/* A mapper's lines end with a bare newline, as they do in Hadoop. */
static faro_status write_text(struct script *mapper, struct bytes text)
{
    for (const uint8_t *cr; (cr = memchr(text.data, '\r', text.size));) {
        size_t size = cr + 1 - text.data;
        bool ends_line = size < text.size && cr[1] == '\n';
        TRY(script_write(mapper, (struct bytes){text.data, size - ends_line}, (struct bytes){0}));
        text = (struct bytes){cr + 1, text.size - size};
    }
    return script_write(mapper, text, (struct bytes){0});
}

static faro_status start_mapper(struct map_worker *own, uint64_t operand)
{
    const struct input *input = own->mapreduce->input;
    char *name;
    TRY(input_operand_name(input, operand, &name));
    own->mapper_number = own->mapreduce->mappers_started++;
    faro_status status = script_start(&own->mapper, own->mapper_number, name);
    if (!status)
        text_print(own->combiner.task, sizeof own->combiner.task, " on %s", name);
    free(name);
    TRY(status);
    return input->preamble.size ? write_text(&own->mapper, mapreduce_header(own->mapreduce))
                                : FARO_OK;
}

static faro_status map_part(struct map_worker *own, const struct records *records,
                            const struct batch_part *part)
{
    const uint32_t *at = records->value_at;
    struct bytes text = {records->values + at[part->begin], at[part->end] - at[part->begin]};
    if (part->position.input != own->next.input)
        TRY(finish_mapper(own));
    if (!script_is_running(&own->mapper))
        TRY(start_mapper(own, part->position.input));
    return write_text(&own->mapper, text);
}

static faro_status map_batch(void *context, struct worker *worker, struct batch_reader *reader,
                             const struct input_batch *batch)
{
    (void)reader;
    struct map_worker *own = context;
    bool has_mapper = own->mapreduce->commands[ROLE_MAPPER];
    /* With several streams open, a worker may also go back to an earlier operand. */
    if (batch->position.input != own->next.input || batch->position.record != own->next.record) {
        TRY(end_stretch(own));
        own->began = batch->position;
    }
    for (const struct batch_part *part = batch->parts; part < batch->parts + batch->part_count;
         part++) {
        if (has_mapper)
            TRY(map_part(own, &batch->records, part));
        own->next = part->position;
        own->next.record += part->end - part->begin;
    }
    if (!has_mapper)
        TRY(sort_buffer_add(first_buffer(own), &batch->records));
    if (own->mapreduce->long_line_worker != worker)
        return FARO_OK;

    /* The next batch may have to wait for a worker that is itself waiting for the turn. */
    TRY(end_stretch(own));
    end_long_line_turn(own);
    return FARO_OK;
}

static faro_status map_on_worker(struct read_phase *phase, struct worker *worker)
{
    struct mapreduce *mapreduce = phase->context;
    struct map_worker own = {
        .mapreduce = mapreduce,
        .worker = worker,
        .mapper = {mapreduce, worker, ROLE_MAPPER, take_mapped, .context = &own},
        .combiner = {mapreduce, worker, ROLE_COMBINER, take_combined, .context = &own},
        .uncombined = {mapreduce, worker, .take_sorted = combine, .context = &own},
        .partitioned = {mapreduce, worker, partition_prefix_bytes(mapreduce),
                        .take_sorted = add_runs, .context = &own},
    };
    set_limits(&own);
    faro_status status = read_batches(phase, worker, &own) ?: end_stretch(&own);
    script_close(&own.mapper);
    script_close(&own.combiner);
    sort_buffer_free(&own.uncombined);
    sort_buffer_free(&own.partitioned);
    if (status == FARO_E_MEMORY && mapreduce->long_line_worker)
        message_prefix("a line is held in several copies, so one of over %s may not fit",
                       size_text(worker->job->record_limit_bytes / 3).text);
    end_long_line_turn(&own);
    return status;
}

/*
 * Batches are large, because each may start a mapper. They shrink as the input runs out, so that
 * the workers end together. If its size is unknown they start small, since it may be small.
 */
static size_t split_bytes(void *context)
{
    const struct mapreduce *mapreduce = context;
    const struct job *job = mapreduce->job;
    uint64_t total = mapreduce->input->size_bytes, done = job->stats.bytes_in;
    uint64_t rest = total == INPUT_SIZE_UNKNOWN ? done : total - MIN(done, total);
    return MIN(CLAMP(rest / job->workers, SPLIT_BYTES_LEAST, SPLIT_BYTES_MAX),
               mapreduce_worker_bytes(mapreduce) / 3);
}

static size_t fan_in(const struct mapreduce *mapreduce)
{
    return runs_fan_in(mapreduce->job, mapreduce_merge_bytes(mapreduce));
}

static bool has_too_many_runs(void *context)
{
    struct mapreduce *mapreduce = context;
    size_t most = 0;
    for (struct runs *group = mapreduce->groups; group < mapreduce->groups + mapreduce->group_count;
         group++) {
        pthread_mutex_lock(&group->mutex);
        most = MAX(most, group->count);
        pthread_mutex_unlock(&group->mutex);
    }
    return most >= 2 * fan_in(mapreduce);
}

static faro_status merge_some_runs(void *context)
{
    struct mapreduce *mapreduce = context;
    for (uint32_t group = 0; group < mapreduce->group_count; group++)
        TRY(rounds_merge_early(&mapreduce->groups[group], mapreduce->input, fan_in(mapreduce)));
    return FARO_OK;
}

faro_status map_phase_run(struct mapreduce *mapreduce)
{
    struct read_phase phase = {
        .name = "map",
        .input = mapreduce->input,
        .batches.key = mapreduce->commands[ROLE_MAPPER] ? NULL : mapreduce->order,
        .context = mapreduce,
        .add = map_batch,
        .batch_bytes = split_bytes,
        .work = map_on_worker,
        .wants_pause = has_too_many_runs,
        .pause = merge_some_runs,
    };
    return read_phase_run(&phase, NULL);
}
