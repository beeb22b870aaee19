/*
 * sort -c. Workers check their batches side by side, then take turns, in input order, to check the
 * seam with the batch before and to report. So the first report is the earliest disorder.
 */
#include "ops/sort/check.h"

#include "ops/phases.h"

/* Small enough to stay in the processor's cache between encoding and comparing. */
#define CHECK_BATCH_BYTES MIB

struct check {
    const struct sort *sort;
    struct order order;
    struct turn turn;

    /* These belong to whoever has the turn. */
    struct record_buffer previous; /* the last record so far */
    bool disorder;
};

static bool in_order(const struct check *check, const struct records *a, size_t a_at,
                     const struct records *b, size_t b_at)
{
    return order_compare(&check->order, a, a_at, b, b_at) < (check->sort->unique ? 0 : 1);
}

static faro_status check_batch(void *context, struct worker *worker, struct batch_reader *reader,
                               const struct input_batch *batch)
{
    struct check *check = context;
    const struct records *records = &batch->records;
    uint32_t good = 1;
    while (good < records->count && in_order(check, records, good - 1, records, good))
        good++;

    TRY(turn_wait(&check->turn, worker, batch->serial));
    if (check->previous.count) {
        struct records previous = record_buffer_records(&check->previous);
        if (!in_order(check, &previous, 0, records, 0))
            good = 0;
    }
    if (good < records->count) {
        const struct format *format = &check->sort->input->format;
        struct bytes record = format_content(format, records_value(records, good));
        check->disorder = true;
        if (format->kind == FORMAT_TYPED) /* whose bytes are not text */
            return batch_reader_blame(reader, good, fail(FARO_E_INPUT, "disorder"));
        return batch_reader_blame(
            reader, good, fail(FARO_E_INPUT, "disorder: %.*s", (int)record.size, record.data));
    }
    record_buffer_clear(&check->previous);
    TRY(record_buffer_append(&check->previous, records_key(records, good - 1),
                             records_value(records, good - 1)));
    turn_pass(&check->turn, batch->serial + records->count);
    return FARO_OK;
}

static size_t batch_bytes(void *context)
{
    const struct job *job = ((const struct check *)context)->sort->input->job;
    return MIN(job->work_bytes / job->workers, CHECK_BATCH_BYTES);
}

faro_status sort_check(const struct sort *sort)
{
    struct check check = {.sort = sort,
                          .order = key_spec_order(sort->key),
                          .previous.budget = sort->input->job->budget};
    struct read_phase phase = {.name = "check",
                               .input = sort->input,
                               .batches.key = sort_encoded_key(sort),
                               .context = &check,
                               .add = check_batch,
                               .batch_bytes = batch_bytes};
    faro_status status = read_phase_run(&phase, NULL);
    record_buffer_free(&check.previous);
    if (!check.disorder || status != FARO_E_INPUT)
        return status;
    return fail(FARO_E_DISORDER, "%s", sort->check == CHECK_QUIET ? "" : message_get());
}
