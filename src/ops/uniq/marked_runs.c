#include "ops/uniq/marked_runs.h"

#include "ops/uniq/run_key.h"
#include "sink/shards.h"
#include "sink/sink_writer.h"

faro_status marks_open(struct marks *marks, const struct runs *runs, size_t memory_bytes, bool *fit)
{
    struct budget *budget = runs->job->budget;
    TRY(region_reserve(&marks->operands, budget, runs->count * sizeof(struct marked_operand)));
    struct marked_operand *operands = (struct marked_operand *)marks->operands.data;
    uint64_t bits = 0;
    for (size_t i = 0; i < runs->count; i++) {
        struct position position = runs->list[i].position;
        if (!i || position.input != runs->list[i - 1].position.input)
            operands[marks->operand_count++] = (struct marked_operand){position.input, bits};
        bits = marks_bit(marks, position) + runs->list[i].records;
    }
    size_t bytes = round_up(bits, 64) / 8;
    *fit = bytes <= memory_bytes;
    return *fit ? region_reserve(&marks->bits, budget, bytes) : FARO_OK;
}

void marks_free(struct marks *marks)
{
    region_free(&marks->bits);
    region_free(&marks->operands);
}

void marks_set(struct marks *marks, const uint64_t *bits, size_t count)
{
    _Atomic uint64_t *words = (_Atomic uint64_t *)marks->bits.data;
    /* Locked instructions cannot overlap their cache misses, so prefetch first. */
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch((const void *)&words[bits[i] / 64], 1);
    for (size_t i = 0; i < count; i++)
        atomic_fetch_or_explicit(&words[bits[i] / 64], (uint64_t)1 << bits[i] % 64,
                                 memory_order_relaxed);
}

struct write_phase {
    struct runs *runs;
    const struct marks *marks;
    struct sink *sink;
    size_t writer_bytes;
    _Atomic size_t next;
};

/* Copies the marked records of a run to worker->rows, keyed by their positions. */
static faro_status load_marked(const struct marks *marks, struct worker *worker, struct run *run)
{
    const uint64_t *bits = (const uint64_t *)marks->bits.data;
    uint64_t first_bit = marks_bit(marks, (struct position){run->position.input, 0});
    record_buffer_clear(&worker->rows);
    while (!spill_has_ended(&run->spill)) {
        struct records block;
        TRY(worker_check(worker));
        TRY(spill_read(worker, &run->spill, &worker->text, &block));
        for (uint32_t i = 0; i < block.count; i++) {
            struct bytes key = records_key(&block, i);
            uint64_t bit = first_bit + position_of(key).record;
            if (!(bits[bit / 64] >> bit % 64 & 1))
                continue;
            TRY(value_copy(&worker->rows, records_value(&block, i)));
            TRY(value_end(&worker->rows, position_bytes(key)));
        }
    }
    worker->job->stats.done_bytes += run->spill.bytes;
    return FARO_OK;
}

static faro_status write_runs(struct write_phase *phase, struct sink_writer *writer)
{
    struct worker *worker = writer->worker;
    const struct runs by_position = {.job = worker->job};
    for (size_t index; (index = phase->next++) < phase->runs->count;) {
        TRY(load_marked(phase->marks, worker, &phase->runs->list[index]));
        struct records marked = record_buffer_records(&worker->rows), parts[2];
        struct selection sorted = {&marked, NULL, 0};
        if (marked.count)
            TRY(runs_sort(&by_position, worker, &marked, parts, &sorted));
        sink_begin_piece(writer, index, index + 1);
        TRY(sink_write_slice(writer, sorted));
        TRY(sink_end_piece(writer));
    }
    return FARO_OK;
}

static faro_status write_on_worker(struct worker *worker, void *context)
{
    struct write_phase *phase = context;
    struct sink_writer writer;
    faro_status status = sink_writer_open(&writer, phase->sink, worker, phase->writer_bytes);
    return sink_writer_close(&writer, status ?: write_runs(phase, &writer));
}

faro_status marked_runs_write(struct runs *runs, const struct marks *marks, struct sink *sink)
{
    struct job *job = runs->job;
    size_t run_bytes = 0, held_bytes = 1; /* the most, of any run */
    for (size_t i = 0; i < runs->count; i++) {
        const struct spill *spill = &runs->list[i].spill;
        run_bytes = MAX(run_bytes, spill->bytes);
        held_bytes = MAX(held_bytes, spill->bytes + spill->bytes / 4 + spill->largest_load_bytes +
                                         spill->record_count * KEY_SORT_BYTES);
    }
    unsigned workers =
        CLAMP(job->work_bytes / 8 * 5 / held_bytes, 1, job_workers_for(job, runs->bytes));
    struct write_phase phase = {
        runs, marks, sink, MIN(sink_writer_bytes(sink, run_bytes), job->work_bytes / 4 / workers),
        0};
    stats_phase(&job->stats, "write", runs->bytes);
    return workers_run(job, workers, write_on_worker, &phase);
}
