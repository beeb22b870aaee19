#include "jobs/sort/phases.h"

/* An input of unknown size earns its threads by yielding this much. */
#define TRIAL_BYTES (256 * KIB)

struct reading {
    const struct read_phase *phase;
    unsigned workers; /* that the memory is divided among */
    bool on_trial;
};

static faro_status read_batches(const struct reading *reading, struct worker *worker,
                                struct feed *feed, struct region *space)
{
    const struct read_phase *phase = reading->phase;
    for (uint64_t read_bytes = 0;;) {
        size_t batch_bytes = runs_batch_bytes(phase->runs, phase->memory_bytes, reading->workers,
                                              phase->input->size_bytes);
        struct feed_batch batch;
        TRY(feed_next(feed, batch_bytes, &batch));
        if (!batch.records.count)
            return FARO_OK;
        TRY(phase->add ? phase->add(phase->context, worker, &batch, space)
                       : runs_add(phase->runs, worker, &batch.records, batch.position));
        read_bytes += records_bytes(&batch.records);
        if (reading->on_trial && read_bytes >= TRIAL_BYTES)
            feed_stop(feed);
    }
}

static faro_status read_work(struct worker *worker, void *context)
{
    const struct reading *reading = context;
    struct feed *feed;
    struct region space = {0};
    TRY(feed_open(reading->phase->input, worker, &reading->phase->feed, &feed));
    faro_status status = read_batches(reading, worker, feed, &space);
    region_free(&space);
    feed_close(feed);
    return status;
}

static faro_status read_all(const struct read_phase *phase)
{
    const struct input *input = phase->input;
    struct faro_engine *engine = input->engine;
    stats_phase(&engine->stats, "read", input->stored_bytes);
    struct reading reading = {phase, engine_workers_for(engine, input->size_bytes), false};
    if (phase->resume)
        return resume_read(phase->resume, &(struct resumable){.runs = phase->runs,
                                                              .workers = reading.workers,
                                                              .read = read_work,
                                                              .context = &reading});
    if (input->size_bytes == INPUT_SIZE_UNKNOWN && reading.workers > 1) {
        struct reading trial = {phase, reading.workers, true};
        TRY(workers_run(engine, 1, read_work, &trial));
        if (input_ended(input))
            return FARO_OK;
    }
    return workers_run(engine, reading.workers, read_work, &reading);
}

faro_status read_phase_run(const struct read_phase *phase)
{
    TRY(read_all(phase));
    return input_finish(phase->input);
}

faro_status merge_plan_open(struct runs *runs, size_t memory_bytes, struct merge_plan *plan)
{
    struct faro_engine *engine = runs->engine;
    /* A slice is held once as blocks, with keys and entries, and once more on its way out. */
    size_t output_bytes = memory_bytes / 4;
    stats_phase(&engine->stats, "merge", 0);
    TRY(merge_open(runs, NULL, memory_bytes - output_bytes, &plan->merge));
    uint64_t total_bytes = merge_total_bytes(plan->merge);
    stats_phase(&engine->stats, "merge", total_bytes);
    plan->workers = merge_workers(plan->merge);
    plan->output_bytes = output_bytes / plan->workers;
    return FARO_OK;
}

struct writing {
    const struct write_phase *phase;
    struct merge *merge;
    size_t piece_bytes;
};

static faro_status write_slices(const struct writing *writing, struct worker *worker,
                                struct slice *slice, struct port *port)
{
    const struct write_phase *phase = writing->phase;
    TRY(port_open(port, phase->output, worker, writing->piece_bytes));
    for (;;) {
        TRY(merge_next(writing->merge, worker, slice));
        if (!slice->records.count)
            return port_finish(port);
        port_begin(port, slice->ticket);
        TRY(phase->write ? phase->write(phase->context, worker, slice, port)
                         : port_gather(port, &slice->records));
        TRY(port_end(port, slice->ticket + 1));
    }
}

static faro_status write_work(struct worker *worker, void *context)
{
    struct slice slice = {0};
    struct port port = {0};
    faro_status status = write_slices(context, worker, &slice, &port);
    port_close(&port);
    slice_close(&slice);
    return status;
}

faro_status write_phase_run(const struct write_phase *phase)
{
    struct merge_plan plan;
    TRY(merge_plan_open(phase->runs, phase->memory_bytes, &plan));
    struct writing writing = {phase, plan.merge, merge_slice_bytes(plan.merge)};
    while (writing.piece_bytes > 4 * PAGE_BYTES &&
           output_port_bytes(phase->output, writing.piece_bytes) > plan.output_bytes)
        writing.piece_bytes -= writing.piece_bytes / 4;

    faro_status status = output_write(phase->output, phase->input->top);
    if (status == FARO_OK)
        status = workers_run(phase->input->engine, plan.workers, write_work, &writing);
    merge_close(plan.merge);
    TRY(status);
    TRY(input_finish(phase->input)); /* a merge has only now read it */
    return output_commit(phase->output);
}
