#include "jobs/print_rows.h"

#include "ops/phases.h"
#include "sink/file_sink.h"

/* With its text. More would only leave the processor's cache, and delay the first rows. */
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

faro_status send_rows(struct operation *operation, struct input *input)
{
    if (operation->sink->extends_input)
        return fail(FARO_E_ARGUMENT, "the output is an input too; send it to another file");
    struct read_phase phase = {.name = "send",
                               .input = input,
                               .conversion = operation->conversion,
                               .context = operation->sink,
                               .add = write_batch,
                               .batch_bytes = batch_bytes,
                               .work = work};
    TRY(read_phase_run(&phase, NULL));
    return job_check(operation->job);
}

faro_status print_rows(struct input *input, struct output_plan *plan, bool with_header, int fd)
{
    struct operation operation = {
        .job = input->job,
        .inputs = {input},
        .plan.early_conversion = EARLY_ALL,
        .output = {.fd = fd,
                   .inputs = operation.inputs,
                   .schema = {.layout = LAYOUT_FILES,
                              .format = input->format,
                              .header = input->preamble}},
    };
    TRY(output_plan_open(plan, &operation, NULL));
    if (operation.output.schema.format.kind == FORMAT_TYPED)
        return fail(FARO_E_ARGUMENT,
                    "rows are printed as text; use {output-format} csv, tsv or jsonl");
    if (!with_header)
        operation.output.schema.header.size = 0;
    faro_status status = file_sink_open(input->job, &operation.output, &operation.sink);
    status = status ?: send_rows(&operation, input) ?: sink_commit(operation.sink);
    sink_close(operation.sink);
    return status;
}
