/*
 * The merge wants values, keys and offsets in one buffer of a set size, and the size of keys is
 * not known beforehand. So a run batches a chunk of its own, and copies each batch over.
 */
#include "jobs/input_runs.h"

#include <stdlib.h>

#include "jobs/input_sample.h"
#include "jobs/input_supply.h"
#include "record/batch.h"

/* Left for the output, scratch files, rings and the standard three. */
#define SPARE_DESCRIPTORS 8

struct operand_run {
    struct input_runs *runs;
    struct source *source; /* while it is open */
    bool ended, has_reserve;
    struct region chunk;
    struct batcher batcher;
    size_t operand;
    uint64_t records;
    struct records batch;
    uint32_t given_begin, given_end; /* what the last read took of the batch */
};

struct input_runs {
    struct input *input;
    pthread_mutex_t reserve; /* a long record passes through several buffers, so one at a time */
    struct operand_run at[];
};

faro_status input_runs_open(struct input *input, const struct key_spec *key,
                            struct input_runs **opened)
{
    struct supply *supply = input->supply;
    struct input_runs *runs = malloc(sizeof *runs + input->operand_count * sizeof runs->at[0]);
    if (!runs)
        return fail_memory();
    runs->input = input;
    pthread_mutex_init(&runs->reserve, NULL);
    for (size_t i = 0; i < input->operand_count; i++)
        runs->at[i] = (struct operand_run){
            .runs = runs,
            .ended = i < supply->next_operand,
            .batcher = {.budget = &input->engine->budget,
                        .format = &input->format,
                        .key = key,
                        .checks = &supply->checks,
                        .record_limit_bytes = input->engine->record_limit_bytes},
            .operand = i};
    /* Opening the input has read the empty operands at its front, and begun the next. */
    if (supply->sources) {
        runs->at[supply->sources->index].source = supply->sources;
        runs->at[supply->sources->index].ended = false;
        supply->sources = NULL;
    }
    *opened = runs;
    return FARO_OK;
}

static void end_run(struct operand_run *run)
{
    if (run->source)
        source_close(run->source);
    free(run->source);
    run->source = NULL;
    run->ended = true;
    region_free(&run->chunk);
    batcher_free(&run->batcher);
}

void input_runs_close(struct input_runs *runs)
{
    if (!runs)
        return;
    for (size_t i = 0; i < runs->input->operand_count; i++)
        end_run(&runs->at[i]);
    pthread_mutex_destroy(&runs->reserve);
    free(runs);
}

static faro_status copy_batch(const struct records *batch, struct budget *budget,
                              struct region *buffer, struct records *copy)
{
    size_t table_bytes = (batch->count + 1) * sizeof(uint32_t);
    size_t tables = batch->key_at ? 2 : 1;
    TRY(region_reserve(buffer, budget, tables * table_bytes + records_bytes(batch)));
    const uint32_t *from_at[] = {batch->value_at, batch->key_at};
    const uint8_t *from[] = {batch->values, batch->keys};
    uint32_t *to_at[2] = {0};
    uint8_t *to[2] = {0}, *next = buffer->data + tables * table_bytes;
    for (size_t table = 0; table < tables; table++) {
        uint32_t begin = from_at[table][0], size = from_at[table][batch->count] - begin;
        to_at[table] = (uint32_t *)(buffer->data + table * table_bytes);
        for (size_t i = 0; i <= batch->count; i++)
            to_at[table][i] = from_at[table][i] - begin;
        to[table] = next;
        if (size)
            next = mempcpy(next, from[table] + begin, size);
    }
    *copy = (struct records){to[0], to_at[0], to[1], to_at[1], batch->count};
    return FARO_OK;
}

static faro_status take_reserve(void *context)
{
    struct operand_run *run = context;
    if (!run->has_reserve)
        pthread_mutex_lock(&run->runs->reserve);
    run->has_reserve = true;
    return FARO_OK;
}

void input_runs_return_reserve(struct input_runs *runs, size_t operand)
{
    if (runs->at[operand].has_reserve)
        pthread_mutex_unlock(&runs->reserve);
    runs->at[operand].has_reserve = false;
}

static faro_status take_chunk(struct operand_run *run, struct worker *worker, size_t target_bytes)
{
    struct input *input = run->runs->input;
    if (!run->source) {
        run->source = calloc(1, sizeof *run->source);
        if (!run->source)
            return fail_memory();
        run->source->index = run->operand;
        TRY(supply_open_source(input, worker, run->source));
    }
    struct chunk_room room = {&run->chunk, target_bytes, take_reserve, run, false};
    struct chunk chunk;
    TRY(source_read_chunk(run->source, worker, &room, &chunk));
    supply_count_bytes(input, run->source);
    if (chunk.size)
        batcher_start(&run->batcher, chunk.data, chunk.size, chunk.line);
    else
        end_run(run);
    return FARO_OK;
}

static faro_status next_batch(struct operand_run *run, struct worker *worker, struct records *batch)
{
    /* Half for values and a third for the rest leaves room for the records that stick out. */
    size_t load_bytes = spill_load_bytes(worker->engine);
    *batch = (struct records){0};
    while (!run->ended) {
        faro_status status =
            run->chunk.size ? batcher_next(&run->batcher, load_bytes / 3, batch) : FARO_OK;
        if (status == FARO_E_INPUT)
            sample_advise(run->runs->input, (struct position){run->operand, run->records},
                          batcher_rest(&run->batcher));
        if (status != FARO_OK) {
            return input_blame(run->runs->input, run->operand, batcher_line(&run->batcher, 0),
                               run->batcher.over_limit ? engine_refuse_record(worker->engine)
                                                       : status);
        }
        TRY(findings_add_batch(run->runs->input, run->operand, &run->batcher));
        run->records += batch->count;
        if (batch->count)
            break;
        TRY(take_chunk(run, worker, load_bytes / 2));
    }
    return FARO_OK;
}

/* A long record ends its copy, so that no records behind it keep its memory in use. */
static struct records take_records(struct operand_run *run, size_t long_bytes)
{
    const struct records *batch = &run->batch;
    run->given_begin = run->given_end;
    while (run->given_end < batch->count)
        if (records_value(batch, run->given_end++).size > long_bytes)
            break;
    return records_range(batch, run->given_begin, run->given_end);
}

static faro_status read_run(void *context, struct worker *worker, struct region *buffer,
                            struct records *records)
{
    struct operand_run *run = context;
    size_t load_bytes = spill_load_bytes(worker->engine);
    if (run->given_end == run->batch.count) {
        struct position outside = worker->position;
        run->given_end = 0;
        faro_status status = next_batch(run, worker, &run->batch);
        /* A merge is in no input order, and its workers must all stop when one fails. */
        worker->position = outside;
        TRY(status);
        worker->engine->stats.records_in += run->batch.count;
    }
    *records = (struct records){0};
    if (!run->batch.count)
        return FARO_OK;
    struct records taken = take_records(run, load_bytes);
    TRY(copy_batch(&taken, &worker->engine->budget, buffer, records));
    bool spent = run->given_end == run->batch.count && run->batcher.at == run->batcher.size;
    if (spent && run->chunk.size > load_bytes + PAGE_BYTES) {
        region_free(&run->chunk);
        key_buffer_free(&run->batcher.keys);
    }
    return FARO_OK;
}

struct run input_runs_get(struct input_runs *runs, size_t operand)
{
    return (struct run){.position = {operand, 0}, .read = read_run, .context = &runs->at[operand]};
}

unsigned input_runs_max_open(const struct input_runs *runs)
{
    const struct input *input = runs->input;
    const struct faro_engine *engine = input->engine;
    size_t descriptors_each = 1;
    for (size_t i = 0; i < input->operand_count; i++)
        descriptors_each = MAX(descriptors_each, input->supply->operands[i].descriptors);
    size_t spare = SPARE_DESCRIPTORS + engine->workers * (1 + scratch_dir_count(engine->scratch));
    size_t descriptors = engine->machine.descriptors - MIN(spare, engine->machine.descriptors);
    size_t bytes_each =
        spill_load_bytes(engine) + SOURCE_PROBE_BYTES + input->supply->reading_bytes;
    return MAX(MIN(descriptors / descriptors_each, engine->work_bytes / 4 / bytes_each), 2);
}

uint64_t input_runs_line(const struct input_runs *runs, size_t operand, uint32_t ordinal)
{
    const struct operand_run *run = &runs->at[operand];
    return batcher_line(&run->batcher, run->given_begin + ordinal);
}
