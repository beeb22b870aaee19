#include "ops/cat/cat.h"

#include "ops/phases.h"

/* Including the printed text. A larger batch would not fit the processor's cache. */
#define PRINTED_BATCH_BYTES (16 * MIB)

static size_t batch_bytes(void *context)
{
    const struct job *job = ((const struct sink *)context)->job;
    return MIN(job->work_bytes / job->workers / 2, PRINTED_BATCH_BYTES);
}

static faro_status write_batch(void *writer, struct worker *worker, struct batch_reader *reader,
                               const struct input_batch *batch)
{
    (void)worker;
    (void)reader;
    const struct records *records = &batch->records;
    struct bytes text = {records_value(records, 0).data,
                         records->value_at[records->count] - records->value_at[0]};
    sink_begin_piece(writer, batch->serial, batch->serial + records->count);
    TRY(sink_write(writer, text, (struct bytes){0}, records->count));
    return sink_end_piece(writer);
}

static faro_status work(struct read_phase *phase, struct worker *worker)
{
    struct sink *sink = phase->context;
    struct sink_writer writer;
    faro_status status = sink_writer_open(&writer, sink, worker, batch_bytes(sink));
    return sink_writer_close(&writer, status ?: read_batches(phase, worker, &writer));
}

static faro_status plan_cat(struct operation *operation)
{
    struct cat *cat = operation->state;
    const struct input *whole = operation->inputs[0];
    operation->plan.early_conversion = EARLY_ALL;
    operation->plan.held_bytes = 0;
    if (!cat->partition_end)
        return FARO_OK;
    if (!whole->dataset)
        return fail(FARO_E_ARGUMENT,
                    "only a single dataset has partitions to choose from; read this input whole");
    faro_range range = {cat->partition_begin, cat->partition_end, 0, whole->dataset->maps};
    operation->plan.writes_every_record = false;
    operation->output.expected_bytes = 0;
    TRY(input_open_partitions(whole, range.partition_begin, range.partition_end, &cat->part));
    return dataset_check_present(whole->dataset, range);
}

static faro_status run_cat(struct operation *operation)
{
    const struct cat *cat = operation->state;
    if (operation->sink->extends_input)
        return fail(FARO_E_ARGUMENT, "the output is an input too; send it to another file");
    struct read_phase phase = {.name = "send",
                               .input = cat->part ?: operation->inputs[0],
                               .conversion = operation->conversion,
                               .context = operation->sink,
                               .add = write_batch,
                               .batch_bytes = batch_bytes,
                               .work = work};
    return read_phase_run(&phase, NULL);
}

static void close_cat(struct operation *operation)
{
    input_close(((struct cat *)operation->state)->part);
}

const struct operator_methods cat_operator = {plan_cat, run_cat, close_cat};
