/*
 * sort -m: each operand streams into the merge as a run.
 *
 * With -u, GNU drops a line whose key equals that of the line before it in the output. On unsorted
 * input that is not the same as folding the runs' keys, so the filter comes after the merge.
 */
#include "jobs/sort/sort.h"

#include "jobs/sort/phases.h"
#include "jobs/sort/presorted.h"

struct repeat_filter {
    const struct sort_job *job;
    struct turn turn;
    struct arena previous; /* the key that ended the slice before; it goes with the turn */
};

/* Takes the first record off a value, which holds several if stragglers were joined. */
static struct bytes take_record(const struct sort_job *job, struct bytes *value)
{
    struct bytes record = *value;
    if (job->raw)
        record.size = (const uint8_t *)rawmemchr(value->data, job->input->format.terminator) + 1 -
                      value->data;
    *value = (struct bytes){value->data + record.size, value->size - record.size};
    return record;
}

static faro_status own_key(const struct sort_job *job, struct bytes record,
                           struct key_buffer *buffer, struct bytes *key)
{
    *key = record;
    return key_spec_has_keys(job->key) ? key_of_record(job->key, record, buffer, key) : FARO_OK;
}

/* Leaves the slice's last key for the next slice, and says whether its first is a repeat. */
static faro_status hand_over(struct repeat_filter *filter, struct worker *worker,
                             const struct slice *slice, struct key_buffer buffers[2], bool *repeats)
{
    const struct sort_job *job = filter->job;
    struct bytes value = selection_value(&slice->records, 0), first, last;
    TRY(own_key(job, take_record(job, &value), &buffers[0], &first));
    value = selection_value(&slice->records, slice->records.count - 1);
    do
        last = take_record(job, &value);
    while (value.size);
    TRY(own_key(job, last, &buffers[1], &last));

    TRY(turn_wait(&filter->turn, worker, slice->ticket));
    struct records previous = arena_records(&filter->previous);
    *repeats = previous.count && bytes_equal(records_value(&previous, 0), first);
    arena_clear(&filter->previous);
    TRY(arena_append(&filter->previous, (struct bytes){last.data, 0}, last));
    turn_pass(&filter->turn, slice->ticket + 1);
    return FARO_OK;
}

static faro_status filter_slice(struct repeat_filter *filter, struct worker *worker,
                                const struct slice *slice, struct key_buffer buffers[2],
                                struct port *port)
{
    bool repeats;
    TRY(hand_over(filter, worker, slice, buffers, &repeats));
    struct bytes key = {0};
    for (size_t i = 0, seen = 0; i < slice->records.count; i++) {
        for (struct bytes value = selection_value(&slice->records, i); value.size; seen++) {
            struct bytes record = take_record(filter->job, &value), previous = key;
            TRY(own_key(filter->job, record, &buffers[seen % 2], &key));
            if (seen)
                repeats = bytes_equal(key, previous);
            if (!repeats)
                TRY(port_write(port, record, 1));
        }
    }
    return FARO_OK;
}

static faro_status write_unique(void *context, struct worker *worker, const struct slice *slice,
                                struct port *port)
{
    struct budget *budget = &worker->engine->budget;
    struct key_buffer buffers[2] = {{.budget = budget}, {.budget = budget}};
    faro_status status = filter_slice(context, worker, slice, buffers, port);
    key_buffer_free(&buffers[0]);
    key_buffer_free(&buffers[1]);
    return status;
}

static faro_status merge_operands(const struct sort_job *job, struct input_runs *inputs,
                                  struct presorted *operands, struct output *output)
{
    struct faro_engine *engine = job->input->engine;
    size_t count = job->input->operand_count;
    /* Each open operand has a staging buffer besides the merge's own. */
    size_t staged_bytes = spill_load_bytes(engine) + 2 * PAGE_BYTES;
    size_t max_open = MIN(engine->work_bytes / 4 / staged_bytes, input_runs_max_open(inputs));
    struct runs runs = {
        .engine = engine, .order = presorted_order(job), .max_open = MAX(max_open, 2)};
    struct repeat_filter filter = {job, TURN_INIT, {.budget = &engine->budget}};

    faro_status status = FARO_OK;
    for (size_t i = 0; i < count && status == FARO_OK; i++) {
        operands[i] = (struct presorted){.job = job, .inputs = inputs, .operand = i};
        struct run run = presorted_run(&operands[i]);
        status = runs_adopt(&runs, &run);
    }
    if (status == FARO_OK)
        status = write_phase_run(&(struct write_phase){
            .input = job->input,
            .runs = &runs,
            .output = output,
            .memory_bytes = engine->work_bytes - MIN(max_open, count) * staged_bytes,
            .write = job->unique ? write_unique : NULL,
            .context = &filter,
        });
    runs_free(&runs);
    arena_free(&filter.previous);
    for (size_t i = 0; i < count; i++) {
        if (!job->unique) /* the port took each joined value for one record */
            engine->stats.records_out += operands[i].joined;
        presorted_free(&operands[i]);
    }
    return status;
}

faro_status sort_merge(const struct sort_job *job, struct output *output)
{
    struct input_runs *inputs;
    TRY(input_runs_open(job->input, sort_encoded_key(job), &inputs));
    struct region operands = {0};
    faro_status status = region_reserve(&operands, &job->input->engine->budget,
                                        job->input->operand_count * sizeof(struct presorted));
    if (status == FARO_OK)
        status = merge_operands(job, inputs, (struct presorted *)operands.data, output);
    region_free(&operands);
    input_runs_close(inputs);
    return status;
}
