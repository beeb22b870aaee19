#include "reading.h"

#include <stdlib.h>
#include <unistd.h>

struct stored_range {
    struct position position;
    uint64_t serial, count;
    void *bytes;
    size_t size;
};

struct collector {
    struct reading *reading;
    pthread_mutex_t mutex;
    struct turn turn;
    struct stored_range *ranges;
    size_t count;
};

static void collect(struct collector *collector, const struct input_batch *batch)
{
    const struct records *records = &batch->records;
    struct reading *reading = collector->reading;
    size_t size = records->value_at[records->count] - records->value_at[0];
    void *bytes = memcpy(malloc(size), records_value(records, 0).data, size);
    pthread_mutex_lock(&collector->mutex);
    if (collector->count % 1024 == 0)
        collector->ranges =
            reallocarray(collector->ranges, collector->count + 1024, sizeof(struct stored_range));
    collector->ranges[collector->count++] =
        (struct stored_range){batch->position, batch->serial, records->count, bytes, size};
    size_t used = reading->input->job->budget->used_bytes + records->count * reading->extra_bytes;
    reading->peak_bytes = MAX(reading->peak_bytes, used);
    pthread_mutex_unlock(&collector->mutex);
}

static faro_status drain(struct collector *collector, struct worker *worker,
                         struct batch_reader *reader)
{
    const struct reading *reading = collector->reading;
    size_t memory_bytes = reading->memory_bytes ?: worker->job->work_bytes / worker->count;
    for (unsigned taken = 1;; taken++) {
        struct input_batch batch;
        TRY(batch_reader_next(reader, memory_bytes, &batch));
        if (!batch.records.count)
            return FARO_OK;
        for (uint32_t i = 0; reading->reject && i < batch.records.count; i++)
            if (!memcmp(records_value(&batch.records, i).data, reading->reject,
                        strlen(reading->reject)))
                return batch_reader_reject(reader, i, fail(FARO_E_INPUT, "rejected"));
        collect(collector, &batch);
        if (reading->sequential) {
            TRY(turn_wait(&collector->turn, worker, batch.serial));
            turn_pass(&collector->turn, batch.serial + batch.records.count);
        }
        if (taken == reading->stop_after)
            batch_reader_stop(reader);
    }
}

static faro_status work(struct worker *worker, void *context)
{
    struct collector *collector = context;
    struct input *input = collector->reading->input;
    struct batch_options options = {.key = input->key,
                                    .extra_bytes = collector->reading->extra_bytes};
    struct batch_reader *reader;
    TRY(batch_reader_open(input, worker, &options, &reader));
    faro_status status = drain(collector, worker, reader);
    batch_reader_close(reader);
    return status;
}

static int by_position(const void *a, const void *b)
{
    const struct stored_range *x = a, *y = b;
    return position_before(y->position, x->position) - position_before(x->position, y->position);
}

static void join_ranges(const struct collector *collector, uint64_t first_serial)
{
    struct reading *reading = collector->reading;
    if (collector->count)
        qsort(collector->ranges, collector->count, sizeof(struct stored_range), by_position);
    FILE *text = open_memstream(&reading->text, &reading->size);
    for (size_t i = 0; i < collector->count; i++) {
        const struct stored_range *range = &collector->ranges[i];
        if (i && range->position.input == range[-1].position.input)
            cr_assert_eq(range->position.record, range[-1].position.record + range[-1].count);
        else if (!reading->resumed && (i || !first_serial))
            cr_assert_eq(range->position.record, 0);
        if (reading->sequential)
            cr_assert_eq(range->serial, first_serial + reading->records);
        fwrite(range->bytes, 1, range->size, text);
        reading->records += range->count;
    }
    fclose(text);
    reading->batches = collector->count;
    cr_assert_eq(input_records(reading->input), first_serial + reading->records);
}

faro_status reading_run(struct reading *reading)
{
    uint64_t first_serial = input_records(reading->input);
    struct collector collector = {.reading = reading, .mutex = PTHREAD_MUTEX_INITIALIZER};
    turn_pass(&collector.turn, first_serial);
    struct job *job = reading->input->job;
    faro_status status = workers_run(job, job->workers, work, &collector);
    if (status == FARO_OK)
        join_ranges(&collector, first_serial);
    for (size_t i = 0; i < collector.count; i++)
        free(collector.ranges[i].bytes);
    free(collector.ranges);
    return status;
}

void reading_free(struct reading *reading)
{
    free(reading->text);
}

faro_status open_operands(struct job *job, const char *const *operands,
                          struct input_options options, struct input **input)
{
    /* An input keeps the names, so they last as long as the test. */
    static struct operand_list lists[256];
    static size_t list_count;
    cr_assert_lt(list_count, COUNT_OF(lists));
    struct operand_list *list = &lists[list_count++];
    for (; *operands; operands++) {
        struct operand_origin origin = {.name = *operands, .fd = -1};
        if (strcmp(*operands, "-") == 0)
            origin = (struct operand_origin){.name = "standard input", .fd = STDIN_FILENO};
        assert_ok(operand_list_add(list, &origin));
    }
    return input_open(job, list, &options, input);
}
