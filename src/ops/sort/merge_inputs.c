/*
 * sort -m: each operand streams into the merge as a run, unless there are many (see presorted.h).
 *
 * With -u, GNU drops a line whose key equals that of the line before it in the output. On unsorted
 * input that is not the same as folding the runs' keys, so the filter comes after the merge. So
 * does a limit, as one of the merge's values may hold several records.
 */
#include "ops/sort/merge_inputs.h"

#include "ops/phases.h"
#include "ops/sort/presorted.h"

/* Setting up a stream costs as much as sorting this many bytes, which matters only for many. */
#define STREAM_LEAST_BYTES (256 * KIB)
#define FEW_OPERANDS 64

struct repeat_filter {
    const struct sort *sort;
    bool limited;
    struct turn counting; /* with a limit, slices are filtered one at a time */
    uint64_t wanted;      /* how many more records; it goes with that turn */
    struct turn turn;
    struct record_buffer previous; /* the key that ended the slice before; it goes with the turn */
};

/* Takes the first record off a value, which holds several if some were joined. */
static struct bytes take_record(const struct sort *sort, struct bytes *value)
{
    struct bytes record = *value;
    if (sort->raw)
        record.size = (const uint8_t *)rawmemchr(value->data, sort->input->format.terminator) + 1 -
                      value->data;
    *value = (struct bytes){value->data + record.size, value->size - record.size};
    return record;
}

static faro_status own_key(const struct sort *sort, struct bytes record, struct key_buffer *buffer,
                           struct bytes *key)
{
    *key = record;
    return key_spec_has_keys(sort->key) ? key_of_record(sort->key, record, buffer, key) : FARO_OK;
}

/* Leaves the slice's last key for the next slice, and says whether its first is a repeat. */
static faro_status pass_last_key(struct repeat_filter *filter, struct worker *worker,
                                 const struct slice *slice, struct key_buffer buffers[2],
                                 bool *repeats)
{
    const struct sort *sort = filter->sort;
    struct bytes value = selection_value(&slice->records, 0), first, last;
    TRY(own_key(sort, take_record(sort, &value), &buffers[0], &first));
    value = selection_value(&slice->records, slice->records.count - 1);
    do
        last = take_record(sort, &value);
    while (value.size);
    TRY(own_key(sort, last, &buffers[1], &last));

    TRY(turn_wait(&filter->turn, worker, slice->ticket));
    struct records previous = record_buffer_records(&filter->previous);
    *repeats = previous.count && bytes_equal(records_value(&previous, 0), first);
    record_buffer_clear(&filter->previous);
    TRY(record_buffer_append(&filter->previous, (struct bytes){last.data, 0}, last));
    turn_pass(&filter->turn, slice->ticket + 1);
    return FARO_OK;
}

static faro_status filter_slice(struct repeat_filter *filter, const struct slice *slice,
                                struct key_buffer buffers[2], struct sink_writer *writer)
{
    bool unique = filter->sort->unique, repeats = false;
    if (unique)
        TRY(pass_last_key(filter, writer->worker, slice, buffers, &repeats));
    struct bytes key = {0};
    for (size_t i = 0, seen = 0; i < slice->records.count; i++) {
        for (struct bytes value = selection_value(&slice->records, i); value.size; seen++) {
            struct bytes record = take_record(filter->sort, &value), previous = key;
            if (unique)
                TRY(own_key(filter->sort, record, &buffers[seen % 2], &key));
            if (unique && seen)
                repeats = bytes_equal(key, previous);
            if (repeats)
                continue;
            TRY(sink_write(writer, record, (struct bytes){0}, 1));
            if (filter->limited && !--filter->wanted)
                return FARO_OK;
        }
    }
    return FARO_OK;
}

static faro_status write_filtered(void *context, const struct slice *slice,
                                  struct sink_writer *writer)
{
    struct budget *budget = writer->worker->job->budget;
    struct key_buffer buffers[2] = {{.budget = budget}, {.budget = budget}};
    faro_status status = filter_slice(context, slice, buffers, writer);
    key_buffer_free(&buffers[0]);
    key_buffer_free(&buffers[1]);
    return status;
}

static faro_status write_limited(void *context, const struct slice *slice,
                                 struct sink_writer *writer)
{
    struct repeat_filter *filter = context;
    TRY(turn_wait(&filter->counting, writer->worker, slice->ticket));
    if (filter->wanted)
        TRY(write_filtered(filter, slice, writer));
    turn_pass(&filter->counting, slice->ticket + 1);
    return FARO_OK;
}

static faro_status merge_runs(const struct sort *sort, struct runs *runs, size_t memory_bytes,
                              struct sink *sink)
{
    struct repeat_filter filter = {.sort = sort,
                                   .limited = sink->options->limited,
                                   .wanted = sink->options->limit,
                                   .previous.budget = runs->job->budget};
    faro_status status = merge_phase_run(&(struct merge_phase){
        .runs = runs,
        .sink = sink,
        .memory_bytes = memory_bytes,
        .write = filter.limited ? write_limited
                 : sort->unique ? write_filtered
                                : NULL,
        .context = &filter,
    });
    record_buffer_free(&filter.previous);
    return status;
}

static faro_status merge_streams(const struct sort *sort, struct input_runs *inputs,
                                 struct runs *runs, struct sink *sink, uint64_t *joined)
{
    struct job *job = runs->job;
    size_t count = sort->input->operand_count;
    /* Each open operand has a staging buffer besides the merge's own. */
    size_t staged_bytes = spill_load_bytes(job) + 2 * PAGE_BYTES;
    size_t max_open = MIN(job->work_bytes / 4 / staged_bytes, input_runs_max_open(inputs));
    runs->max_open = MAX(max_open, 2);

    struct region memory = {0};
    TRY(region_reserve(&memory, job->budget, count * sizeof(struct presorted)));
    struct presorted *operands = (struct presorted *)memory.data;
    faro_status status = FARO_OK;
    for (size_t i = 0; i < count && status == FARO_OK; i++) {
        operands[i] = (struct presorted){.sort = sort, .inputs = inputs, .operand = i};
        struct run run = presorted_run(&operands[i]);
        status = runs_adopt(runs, &run);
    }
    if (status == FARO_OK)
        status =
            merge_runs(sort, runs, job->work_bytes - MIN(max_open, count) * staged_bytes, sink);
    for (size_t i = 0; i < count; i++) {
        *joined += operands[i].joined;
        presorted_free(&operands[i]);
    }
    region_free(&memory);
    return status;
}

bool sort_merge_streams(const struct input *input)
{
    size_t count = input->operand_count;
    if (input->format.kind == FORMAT_TYPED) /* each open file would hold a page of every column */
        return false;
    return count <= FEW_OPERANDS ||
           (count <= INPUT_RUNS_MAX && input->size_bytes / count >= STREAM_LEAST_BYTES);
}

faro_status sort_merge_inputs(const struct sort *sort, struct sink *sink)
{
    struct runs runs = {.job = sort->input->job, .order = presorted_order(sort)};
    struct input_runs *inputs = NULL;
    uint64_t joined = 0;
    faro_status status =
        sort_merge_streams(sort->input)
            ? input_runs_open(sort->input, sort_encoded_key(sort), &inputs)
                  ?: merge_streams(sort, inputs, &runs, sink, &joined)
            : presorted_read_all(sort, &runs, &joined) ?: merge_runs(sort, &runs, 0, sink);
    if (!sort->unique &&
        !sink->options->limited) /* the writer took each joined value for one record */
        runs.job->stats.records_out += joined;
    runs_free(&runs);
    input_runs_close(inputs);
    return status;
}
