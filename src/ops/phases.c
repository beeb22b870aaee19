#include "ops/phases.h"

#include "sink/shards.h"

/* An input of unknown size is read by one worker, until it has yielded this much. */
#define TRIAL_BYTES (256 * KIB)

/* A slice is held once as blocks, with keys and entries, and once more on its way out. */
static size_t merge_bytes(size_t memory_bytes, bool builds_rows)
{
    return memory_bytes / 8 * (builds_rows ? 5 : 6);
}

static size_t next_batch_bytes(const struct read_phase *phase)
{
    if (phase->batch_bytes)
        return phase->batch_bytes(phase->context);
    return runs_batch_bytes(phase->runs, phase->memory_bytes ?: phase->input->job->work_bytes,
                            phase->workers, phase->input->size_bytes);
}

/* Lets the reader find, and reject, a record that lacks a selected column. */
static faro_status check_columns(void *columns, struct bytes record, struct key_buffer *unused)
{
    (void)unused;
    struct field fields[COLUMNS_MAX];
    return columns_pick(columns, record, fields);
}

/* A batch shares its memory with what it is converted to. */
static faro_status next_batch(const struct read_phase *phase, struct batch_reader *reader,
                              struct converter *converter, struct input_batch *batch)
{
    size_t memory_bytes = next_batch_bytes(phase);
    if (!phase->conversion)
        return batch_reader_next(reader, memory_bytes, batch);
    size_t read_bytes = memory_bytes / (1 + conversion_growth(phase->conversion));
    converter_trim(converter, (memory_bytes - read_bytes) / 2);
    TRY(batch_reader_next(reader, read_bytes, batch));
    faro_status status = batch->records.count ? convert_batch(converter, &batch->records) : FARO_OK;
    return status ? batch_reader_reject(reader, converter->made.count, status) : FARO_OK;
}

static bool round_is_over(struct read_phase *phase)
{
    if (phase->wants_pause && phase->wants_pause(phase->context))
        phase->rounds.due = true;
    return phase->rounds.runs ? rounds_due(&phase->rounds, next_batch_bytes(phase))
                              : phase->rounds.due;
}

faro_status read_batches(struct read_phase *phase, struct worker *worker, void *context)
{
    struct converter converter = converter_for(phase->conversion, worker->job->budget);
    struct batch_reader *reader;
    struct input_batch batch;
    uint64_t read_bytes = 0;
    struct batch_options options = phase->batches;
    options.spans_operands = true;
    if (phase->conversion && phase->conversion->projection) {
        options.check = check_columns;
        options.context = (void *)&phase->conversion->projection->columns;
    }
    TRY(batch_reader_open(phase->input, worker, &options, &reader));
    faro_status status = FARO_OK;
    while (!status && !(status = next_batch(phase, reader, &converter, &batch)) &&
           batch.records.count) {
        status = phase->add ? phase->add(context, worker, reader, &batch)
                            : runs_add(phase->runs, worker, &batch.records, batch.position);
        read_bytes += records_bytes(&batch.records);
        if (phase->on_trial ? read_bytes >= TRIAL_BYTES : round_is_over(phase))
            batch_reader_stop(reader);
    }
    batch_reader_close(reader);
    converter_free(&converter);
    return status;
}

static faro_status read_on_worker(struct worker *worker, void *context)
{
    struct read_phase *phase = context;
    return phase->work ? phase->work(phase, worker) : read_batches(phase, worker, phase->context);
}

/* Until the input ends or pauses. */
static faro_status read_in_rounds(struct read_phase *phase)
{
    do {
        phase->rounds.due = false;
        TRY(workers_run(phase->input->job, phase->workers, read_on_worker, phase));
        if (phase->runs)
            TRY(rounds_end(&phase->rounds));
        if (phase->pause && phase->rounds.due)
            TRY(phase->pause(phase->context));
    } while (phase->rounds.due && !input_ended(phase->input));
    return FARO_OK;
}

static faro_status read_input(struct read_phase *phase, struct checkpoints *checkpoints)
{
    const struct input *input = phase->input;
    struct job *job = input->job;
    stats_phase(&job->stats, phase->name, input->stored_bytes);
    phase->workers = job_workers_for(job, input->size_bytes);
    phase->rounds =
        (struct read_rounds){phase->runs, input, merge_bytes(job->work_bytes, phase->builds_rows),
                             .workers = phase->workers};
    if (phase->runs)
        rounds_open(&phase->rounds);
    if (checkpoints)
        return checkpoints->read(checkpoints, phase, read_in_rounds);

    phase->on_trial = input->size_bytes == INPUT_SIZE_UNKNOWN && phase->workers > 1 && !phase->work;
    if (phase->on_trial) {
        TRY(workers_run(job, 1, read_on_worker, phase));
        phase->on_trial = false;
        if (input_ended(input))
            return FARO_OK;
    }
    return read_in_rounds(phase);
}

/* A locale's keys are far longer than the memory plan allows for, so name that cause. */
static faro_status add_locale_advice(const struct input *input, faro_status status)
{
    if (status != FARO_E_MEMORY || !input->rules || !input->rules->locale)
        return status;
    return fail(status, "%s (with {locale}, a key that is not ASCII takes up to 20 times its size)",
                message_get());
}

faro_status read_phase_run(struct read_phase *phase, struct checkpoints *checkpoints)
{
    bool reads_all = !checkpoints || !checkpoints->exist;
    TRY(add_locale_advice(phase->input, read_input(phase, checkpoints)));
    if (phase->conversion && reads_all)
        TRY(conversion_check_found(phase->conversion));
    return phase->is_preliminary ? FARO_OK : input_finish(phase->input);
}

faro_status read_phase_run_alone(struct read_phase *phase, struct worker *worker, void *context)
{
    phase->workers = 1;
    return read_batches(phase, worker, context);
}

struct merge_writer {
    const struct merge_phase *phase;
    struct sink_writer *writer;
};

static faro_status write_slice(void *context, struct worker *unused, const struct slice *slice)
{
    (void)unused;
    const struct merge_phase *phase = ((struct merge_writer *)context)->phase;
    struct sink_writer *writer = ((struct merge_writer *)context)->writer;
    uint64_t ticket = phase->first_ticket + slice->ticket;
    if (!phase->unordered)
        sink_begin_piece(writer, ticket, ticket + 1);
    TRY(phase->write ? phase->write(phase->context, slice, writer)
                     : sink_write_slice(writer, slice->records));
    return sink_end_piece(writer);
}

static faro_status merge_on_worker(struct worker *worker, void *context)
{
    const struct merge_phase *phase = context;
    struct sink_writer writer;
    struct merge_writer own = {phase, &writer};
    faro_status status = sink_writer_open(&writer, phase->sink, worker, phase->writer_bytes);
    return sink_writer_close(&writer,
                             status ?: merge_each_slice(phase->merge, worker, write_slice, &own));
}

faro_status merge_phase_run_alone(const struct merge_phase *phase, struct sink_writer *writer)
{
    return merge_alone(phase->runs, writer->worker, phase->memory_bytes, write_slice,
                       &(struct merge_writer){phase, writer});
}

faro_status merge_phase_run(struct merge_phase *phase)
{
    struct job *job = phase->runs->job;
    size_t memory_bytes = phase->memory_bytes ?: job->work_bytes;
    unsigned workers = phase->builds_rows ? runs_readers(phase->runs, job->workers) : job->workers;

    stats_phase(&job->stats, "merge", 0);
    TRY(merge_open(phase->runs, NULL, merge_bytes(memory_bytes, phase->builds_rows),
                   &phase->merge));
    stats_phase(&job->stats, "merge", merge_total_bytes(phase->merge));
    workers = MIN(workers, merge_workers(phase->merge));

    /* A worker whose piece fits in its buffer need not wait for earlier pieces to be written. */
    size_t piece_bytes = merge_slice_bytes(phase->merge) * (phase->builds_rows ? 4 : 1);
    size_t wanted_bytes =
        sink_writer_bytes(phase->sink, phase->unordered ? UNORDERED_PIECE_BYTES : piece_bytes);
    phase->writer_bytes = MIN(wanted_bytes, memory_bytes / 4 / workers);
    faro_status status = workers_run(job, workers, merge_on_worker, phase);
    merge_close(phase->merge);
    return status;
}
