/*
 * The merge wants values, keys and offsets in one buffer of a set size, and the size of keys is
 * not known beforehand. So a run cuts a chunk of its own into batches, and copies those.
 */
#include "source/input_runs.h"

#include <stdlib.h>

#include "key/record_cutter.h"
#include "source/findings.h"
#include "source/input_state.h"
#include "source/preamble.h"
#include "source/record_advice.h"

/* Left for the output, scratch files, rings and the standard three. */
#define SPARE_DESCRIPTORS 8

struct operand_run {
    struct input_runs *runs;
    struct source *source; /* while it is open */
    bool ended, has_reserve;
    struct region chunk;
    struct record_cutter cutter;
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
    struct input_state *state = input->state;
    struct input_runs *runs = malloc(sizeof *runs + input->operand_count * sizeof runs->at[0]);
    if (!runs)
        return fail_memory();
    runs->input = input;
    pthread_mutex_init(&runs->reserve, NULL);
    for (size_t i = 0; i < input->operand_count; i++)
        runs->at[i] =
            (struct operand_run){.runs = runs,
                                 .ended = i < state->next_operand,
                                 .cutter = {.budget = input->job->budget,
                                            .format = &input->format,
                                            .key = key,
                                            .checks = &state->checks,
                                            .record_limit_bytes = input->job->record_limit_bytes},
                                 .operand = i};
    /* Opening the input has read the empty operands at its front, and begun the next. */
    if (state->sources) {
        runs->at[state->sources->index].source = state->sources;
        runs->at[state->sources->index].ended = false;
        state->sources = NULL;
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
    cutter_free(&run->cutter);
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
        run->source->index = run->source->last = run->operand;
        TRY(input_open_source(input, worker, run->source));
    }
    struct chunk_room room = {&run->chunk, target_bytes, .enlarge = take_reserve, .context = run};
    struct chunk chunk;
    TRY(source_read_chunk(run->source, worker, &room, &chunk));
    input_count_bytes(input, run->source);
    if (chunk.size)
        cutter_start(&run->cutter, chunk.data, chunk.size, chunk.line);
    else
        end_run(run);
    return FARO_OK;
}

static faro_status next_batch(struct operand_run *run, struct worker *worker, struct records *batch)
{
    /*
     * Values get half of the buffer, and keys and offsets a third. The last record may need the
     * rest.
     */
    size_t load_bytes = spill_load_bytes(worker->job);
    *batch = (struct records){0};
    while (!run->ended) {
        faro_status status =
            run->chunk.size ? cutter_next(&run->cutter, load_bytes / 3, batch) : FARO_OK;
        if (status == FARO_E_INPUT)
            advise_on_record(run->runs->input, (struct position){run->operand, run->records},
                             cutter_rest(&run->cutter));
        if (status != FARO_OK) {
            return input_blame(run->runs->input, run->operand, cutter_line(&run->cutter, 0),
                               run->cutter.over_limit ? engine_refuse_record(worker->job->engine)
                                                      : status);
        }
        TRY(findings_add_batch(run->runs->input, run->operand, batch->count, &run->cutter));
        run->records += batch->count;
        if (batch->count)
            break;
        TRY(take_chunk(run, worker, load_bytes / 2));
    }
    return FARO_OK;
}

/* Stops after a long record, so that later records do not keep its memory in use. */
static struct records take_records(struct operand_run *run, size_t long_bytes)
{
    const struct records *batch = &run->batch;
    run->given_begin = run->given_end;
    while (run->given_end < batch->count)
        if (records_value(batch, run->given_end++).size > long_bytes)
            break;
    return records_range(batch, run->given_begin, run->given_end);
}

faro_status input_runs_read(struct input_runs *runs, size_t operand, struct worker *worker,
                            struct region *buffer, struct records *records)
{
    struct operand_run *run = &runs->at[operand];
    size_t load_bytes = spill_load_bytes(worker->job);
    if (run->given_end == run->batch.count) {
        struct position outside = worker->position;
        run->given_end = 0;
        faro_status status = next_batch(run, worker, &run->batch);
        /*
         * Restore the position: a merge has no input order, and one failure must stop all workers.
         */
        worker->position = outside;
        TRY(status);
        worker->job->stats.records_in += run->batch.count;
    }
    *records = (struct records){0};
    if (!run->batch.count)
        return FARO_OK;
    struct records taken = take_records(run, load_bytes);
    TRY(records_copy(&taken, worker->job->budget, buffer, records));
    bool spent = run->given_end == run->batch.count && !cutter_rest(&run->cutter).size;
    if (spent && run->chunk.size > load_bytes + PAGE_BYTES) {
        region_free(&run->chunk);
        key_buffer_free(&run->cutter.keys);
    }
    return FARO_OK;
}

unsigned input_runs_max_open(const struct input_runs *runs)
{
    const struct input *input = runs->input;
    const struct job *job = input->job;
    size_t descriptors_each = input->state->has_datasets ? source_dataset_descriptors(job) : 1;
    size_t spare = SPARE_DESCRIPTORS + job->workers * (1 + scratch_dir_count(job->spills.scratch));
    size_t descriptors =
        job->engine->machine.descriptors - MIN(spare, job->engine->machine.descriptors);
    size_t bytes_each = spill_load_bytes(job) + SOURCE_PROBE_BYTES + input->state->reading_bytes;
    return MAX(MIN(descriptors / descriptors_each, job->work_bytes / 4 / bytes_each), 2);
}

faro_status input_runs_blame(const struct input_runs *runs, size_t operand, uint32_t ordinal,
                             faro_status status)
{
    const struct operand_run *run = &runs->at[operand];
    uint64_t line = cutter_line(&run->cutter, run->given_begin + ordinal);
    return input_blame(runs->input, operand, line, status);
}
