/*
 * Makes batches of chunks, and divides a reader's memory between the two. What records cost beyond
 * their own bytes is known only once they are batched, so each chunk is sized by the one before.
 */
#include "source/batch_reader.h"

#include <stdlib.h>

#include "key/record_cutter.h"
#include "source/chunk_reader.h"
#include "source/findings.h"
#include "source/record_advice.h"

/*
 * A cost is the memory for offsets and keys, per byte of records. The margin keeps a chunk that
 * costs a little more than the last from leaving a tiny second batch.
 */
#define COST_MARGIN 1.1
/* Long records cost almost nothing, but short ones may follow them. */
#define COST_LEAST 0.15
/* The filter marks dropped records with a bit for each byte. */
#define COST_OF_FILTER 0.125

struct batch_reader {
    struct chunk_reader chunks;
    struct record_cutter cutter;
    bool spans_operands;
    size_t chunk_part;      /* the one that is being cut */
    struct batch_part part; /* what the last batch has of that one, which may be nothing */
    struct region parts;    /* of the last batch */
    size_t part_count;
    uint64_t serial;
    struct records records;

    size_t batch_bytes;      /* the cutter's allowance for this chunk */
    size_t most_batch_bytes; /* the most it has used since it last gave its memory back */
    /* Of this chunk so far, or a guess before the first. */
    uint64_t value_bytes, cost_bytes;
};

static size_t cost_of_record(const struct record_cutter *cutter)
{
    return cutter->extra_bytes + sizeof(uint32_t) * (cutter->key ? 2 : 1);
}

faro_status batch_reader_open(struct input *input, struct worker *worker,
                              const struct batch_options *options, struct batch_reader **opened)
{
    struct batch_reader *reader = malloc(sizeof *reader);
    if (!reader)
        return fail_memory();
    *reader =
        (struct batch_reader){.chunks = {.input = input, .worker = worker, .filter.job = *options},
                              .cutter = {.budget = input->job->budget,
                                         .format = &input->format,
                                         .key = options->key,
                                         .checks = &input->state->checks,
                                         .extra_bytes = options->extra_bytes,
                                         .record_limit_bytes = input->job->record_limit_bytes},
                              .spans_operands = options->spans_operands,
                              .value_bytes = input->state->record_bytes};
    reader->cost_bytes = cost_of_record(&reader->cutter);
    if (options->key && key_spec_has_keys(options->key))
        reader->cost_bytes += reader->value_bytes;
    *opened = reader;
    return FARO_OK;
}

void batch_reader_close(struct batch_reader *reader)
{
    if (!reader)
        return;
    cutter_free(&reader->cutter);
    chunk_reader_free(&reader->chunks);
    region_free(&reader->parts);
    free(reader);
}

void batch_reader_stop(struct batch_reader *reader)
{
    reader->chunks.stopped = true;
}

static struct batch_part *parts_of(const struct batch_reader *reader)
{
    return (struct batch_part *)reader->parts.data;
}

/* An ordinal just past the last batch stands for the next record. */
static const struct batch_part *part_with(const struct batch_reader *reader, uint32_t ordinal)
{
    for (size_t i = 0; i < reader->part_count; i++)
        if (ordinal < parts_of(reader)[i].end)
            return &parts_of(reader)[i];
    return &reader->part;
}

static struct position position_in(const struct batch_part *part, uint32_t ordinal)
{
    return (struct position){part->position.input, part->position.record + ordinal - part->begin};
}

faro_status batch_reader_blame(struct batch_reader *reader, uint32_t ordinal, faro_status status)
{
    const struct batch_part *part = part_with(reader, ordinal);
    reader->chunks.worker->position = position_in(part, ordinal);
    return input_blame(reader->chunks.input, part->position.input,
                       cutter_line(&reader->cutter, ordinal) + part->line_offset, status);
}

faro_status batch_reader_reject(struct batch_reader *reader, uint32_t ordinal, faro_status status)
{
    if (status == FARO_E_INPUT)
        advise_on_record(reader->chunks.input, position_in(part_with(reader, ordinal), ordinal),
                         reader->records.count ? records_value(&reader->records, ordinal)
                                               : cutter_rest(&reader->cutter));
    return batch_reader_blame(reader, ordinal, status);
}

faro_status batch_reader_take_notes(struct batch_reader *reader, size_t part,
                                    const struct key_spec *key, struct key_buffer *buffer)
{
    return findings_add_keys(reader->chunks.input, parts_of(reader)[part].position.input, key,
                             buffer);
}

/* Moves to a part of the chunk, whose records will follow `ordinal` others. Returns its end. */
static size_t begin_part(struct batch_reader *reader, size_t index, uint32_t ordinal)
{
    const struct chunk_part *part = (const struct chunk_part *)reader->chunks.parts.data + index;
    reader->chunk_part = index;
    reader->part = (struct batch_part){part->position, ordinal, ordinal,
                                       part->line - cutter_line(&reader->cutter, ordinal)};
    return part->end;
}

/* Adds the current part to the list of the batch, which now has `count` records. */
static faro_status end_part(struct batch_reader *reader, uint32_t count)
{
    struct batch_part *part = &reader->part;
    part->end = count;
    for (enum row_fault fault = 0; fault < ROW_FAULTS; fault++)
        reader->cutter.faults[fault].line += part->line_offset;
    TRY(findings_add_batch(reader->chunks.input, part->position.input, part->end - part->begin,
                           &reader->cutter));
    if (part->begin == part->end)
        return FARO_OK;
    TRY(region_grow(&reader->parts, reader->cutter.budget,
                    (reader->part_count + 1) * sizeof *part));
    parts_of(reader)[reader->part_count++] = *part;
    return FARO_OK;
}

/* The chunk's next batch, which is empty when the chunk is used up. */
static faro_status cut_batch(struct batch_reader *reader, struct records *records)
{
    struct record_cutter *cutter = &reader->cutter;
    struct worker *worker = reader->chunks.worker;
    worker->position = reader->part.position;
    TRY(worker_check(worker));
    faro_status status = cutter_next(cutter, reader->batch_bytes, records);
    while (!status) {
        TRY(end_part(reader, records->count));
        if (cutter_rest(cutter).size || reader->chunk_part + 1 == reader->chunks.part_count ||
            (records->count && !reader->spans_operands))
            return FARO_OK;
        size_t end = begin_part(reader, reader->chunk_part + 1, records->count);
        status = cutter_extend(cutter, end, reader->batch_bytes, records);
    }
    return batch_reader_reject(
        reader, 0, cutter->over_limit ? engine_refuse_record(worker->job->engine) : status);
}

/* A reader's memory, less its share of what the decoders hold. */
static size_t usable_bytes(const struct batch_reader *reader, size_t memory_bytes)
{
    const struct input_state *state = reader->chunks.input->state;
    unsigned readers = state->borrows ? 1 : reader->chunks.worker->count;
    size_t decoding_bytes = state->reading_bytes * MIN(state->most_open, readers) / readers;
    return memory_bytes - MIN(decoding_bytes, memory_bytes / 4 * 3);
}

static faro_status take_chunk(struct batch_reader *reader, size_t memory_bytes, bool *ended)
{
    struct chunk_reader *chunks = &reader->chunks;
    memory_bytes = usable_bytes(reader, memory_bytes);
    double cost = COST_MARGIN * (double)reader->cost_bytes / (double)reader->value_bytes;
    cost = MAX(cost, COST_LEAST) + (chunks->input->is_filtered ? COST_OF_FILTER : 0);
    /* With read-ahead, only half of the buffers' bytes are being batched. */
    if (chunks->ahead.source)
        cost /= 2;
    size_t buffer_bytes = (size_t)((double)memory_bytes / (1 + cost));
    size_t batch_bytes = memory_bytes - buffer_bytes;
    if (chunks->has_reserve || reader->most_batch_bytes > batch_bytes + memory_bytes / 8) {
        cutter_free(&reader->cutter);
        reader->most_batch_bytes = 0;
    }

    struct chunk chunk;
    TRY(chunk_reader_next(chunks, buffer_bytes, &chunk));
    *ended = !chunk.size;
    if (*ended)
        return FARO_OK;
    const struct stored_schema *stored = chunks->input->state->stored_schema;
    if (stored)
        TRY_AT(stored_rows_check(stored, (struct bytes){chunk.data, chunk.size}), "%s",
               chunks->input->operand_count > 1 ? "a dataset" : chunks->input->name);
    size_t held_bytes = chunks->has_reserve ? buffer_bytes : chunk_reader_bytes(chunks);
    reader->batch_bytes = MAX(memory_bytes - MIN(held_bytes, memory_bytes), batch_bytes / 2 + 1);
    reader->serial = chunk.serial;
    cutter_start(&reader->cutter, chunk.data, ((const struct chunk_part *)chunks->parts.data)->end,
                 0);
    begin_part(reader, 0, 0);
    reader->cutter.dropped = chunk.dropped;
    return FARO_OK;
}

/* Learns from a batch what its records cost. */
static void measure(struct batch_reader *reader, const struct records *records, bool opens_chunk)
{
    size_t value_bytes = records->value_at[records->count] - records->value_at[0];
    size_t cost_bytes =
        records_bytes(records) - value_bytes + records->count * cost_of_record(&reader->cutter);
    reader->value_bytes = value_bytes + (opens_chunk ? 0 : reader->value_bytes);
    reader->cost_bytes = cost_bytes + (opens_chunk ? 0 : reader->cost_bytes);
    reader->most_batch_bytes = MAX(reader->most_batch_bytes, cost_bytes);
}

faro_status batch_reader_next(struct batch_reader *reader, size_t memory_bytes,
                              struct input_batch *batch)
{
    struct worker *worker = reader->chunks.worker;
    bool opens_chunk = false, ended;
    reader->part.position = position_in(&reader->part, reader->part.end);
    reader->part_count = reader->part.begin = reader->part.end = 0;
    reader->serial += reader->records.count;
    reader->records.count = 0;
    *batch = (struct input_batch){0};
    worker_trim(worker, memory_bytes);
    for (;;) {
        if (reader->batch_bytes) {
            TRY(cut_batch(reader, &batch->records));
            if (batch->records.count)
                break;
            reader->batch_bytes = 0;
        }
        TRY(take_chunk(reader, memory_bytes, &ended));
        if (ended) {
            /* Past every record, so that another worker's bad one ends any later wait. */
            worker->position = (struct position){UINT64_MAX, UINT64_MAX};
            return FARO_OK;
        }
        opens_chunk = true;
    }
    measure(reader, &batch->records, opens_chunk);
    reader->records = batch->unconverted = batch->records;
    batch->parts = parts_of(reader);
    batch->part_count = reader->part_count;
    worker->position = batch->position = batch->parts->position;
    batch->serial = reader->serial;
    worker->job->stats.records_in += reader->records.count;
    return FARO_OK;
}
