/* The parts of emitting rows that are not on the hot path. */
#include "ops/join/emit.h"

#include "format/row.h"
#include "merge/merge.h"

struct emitter emitter_for(const struct join *join, struct sink_writer *writer)
{
    return (struct emitter){
        .join = join,
        .worker = writer->worker,
        .row_id_bytes = join->layout.row_id_bytes,
        .stand_ins = join->layout.stand_ins,
        .sorts = join->results != NULL,
        .sets_sizes = join->layout.kind == LAYOUT_TYPED,
        .no_right = layout_text(&join->layout, LAYOUT_NO_RIGHT),
        .writer = writer,
        .results.budget = join->job->budget,
    };
}

faro_status emitter_open(struct emitter *emitter, const struct join *join, struct worker *worker)
{
    emitter->own_writer.worker = worker;
    *emitter = emitter_for(join, &emitter->own_writer);
    return emitter->sorts
               ? FARO_OK
               : sink_writer_open(emitter->writer, join->sink, worker, join->memory.writer_bytes);
}

static faro_status spill_slice(void *spill, struct worker *worker, const struct slice *slice)
{
    return spill_append(worker, spill, &slice->records);
}

static faro_status merge_into(struct run *run, struct runs *runs, struct worker *worker,
                              size_t memory_bytes)
{
    runs->is_growing = true;
    TRY(spill_flush(worker));

    /* The merge would trim these buffers, where the rows that are being joined still lie. */
    const struct worker kept = *worker;
    worker->text = (struct region){0};
    worker->keys = (struct key_buffer){.budget = kept.keys.budget};
    worker->rows = (struct record_buffer){.budget = kept.rows.budget};
    faro_status status = merge_alone(runs, worker, memory_bytes, spill_slice, &run->spill);
    worker->text = kept.text;
    worker->keys = kept.keys;
    worker->rows = kept.rows;

    TRY(status ?: spill_flush(worker));
    return block_list_compact(worker, &run->spill.blocks, true);
}

/*
 * A probe cannot stop for a merge between batches, as a sort does: one row may have any number of
 * matches. So a worker with too many runs merges some by itself, in its results' memory. It takes
 * only runs that have been merged equally often, which writes a quarter less than
 * merge_early_alone() does.
 */
static faro_status merge_some(struct emitter *emitter, struct runs *runs)
{
    size_t memory_bytes = emitter->join->memory.results_bytes;
    size_t count = MIN(runs_fan_in(runs->job, memory_bytes), runs->count / 2), first = 0;
    struct runs taken;

    while (runs->list[first].merges != runs->list[first + count - 1].merges)
        if (++first + count > runs->count)
            return FARO_OK;
    /* Row ids leave no ties, so a run's position is free to keep those of a kind together. */
    unsigned merges = runs->list[first].merges + 1;
    struct run run = {.position.record = merges, .merges = merges, .spill.to_disk = true};

    record_buffer_free(&emitter->results);
    region_free(&emitter->worker->sort_space);
    TRY(runs_extract(runs, first, first + count, &taken));
    faro_status status =
        merge_into(&run, &taken, emitter->worker, memory_bytes) ?: runs_adopt(runs, &run);
    spill_free(runs->job, &run.spill);
    runs_free(&taken);
    return status;
}

static faro_status flush_results(struct emitter *emitter)
{
    if (!emitter->results.count)
        return FARO_OK;
    struct runs *runs = &emitter->join->results[emitter->worker->index];
    struct records rows = record_buffer_records(&emitter->results);
    TRY(runs_add(runs, emitter->worker, &rows, (struct position){0}));
    record_buffer_clear(&emitter->results);
    return runs->count > emitter->join->memory.result_runs ? merge_some(emitter, runs) : FARO_OK;
}

faro_status emitter_close(struct emitter *emitter, faro_status status)
{
    status = sink_writer_close(&emitter->own_writer, status ?: flush_results(emitter));
    record_buffer_free(&emitter->results);
    return status;
}

static void put_row(uint8_t *out, struct bytes head, struct bytes tail, bool sets_size)
{
    copy_loosely(out, head.data, head.size);
    copy_loosely(out + head.size, tail.data, tail.size);
    if (sets_size)
        store_be32(out, head.size + tail.size - ROW_SIZE_BYTES);
}

faro_status emit_typed_row(struct sink_writer *writer, struct bytes head, struct bytes tail)
{
    uint8_t *room;
    TRY(sink_room(writer, head.size + tail.size, &room));
    put_row(room, head, tail, true);
    sink_advance(writer, head.size + tail.size);
    return FARO_OK;
}

faro_status emit_result(struct emitter *emitter, struct bytes key, struct bytes head,
                        struct bytes tail, const uint8_t *left_row_id, const uint8_t *right_row_id)
{
    struct record_buffer *results = &emitter->results;
    size_t size = RESULT_IDS_BYTES + head.size + tail.size;

    TRY(record_buffer_make_room(results, key.size, size));
    uint8_t *value = results->values.data + results->value_bytes;
    memcpy(value, left_row_id, ROW_ID_BYTES);
    memcpy(value + ROW_ID_BYTES, right_row_id, ROW_ID_BYTES);
    put_row(value + RESULT_IDS_BYTES, head, tail, emitter->sets_sizes);
    copy_loosely(results->keys.data + results->key_bytes, key.data, key.size);
    record_buffer_commit(results, key.size, size);

    size_t held = record_buffer_bytes(results, KEY_SORT_BYTES);
    return held < emitter->join->memory.results_bytes ? FARO_OK : flush_results(emitter);
}

faro_status emit_all_alone(struct emitter *emitter, enum join_side side, const struct records *rows)
{
    for (uint32_t i = 0; i < rows->count; i++)
        TRY(emit_alone(emitter, side, records_key(rows, i), records_value(rows, i)));
    return FARO_OK;
}

faro_status emit_all_pairs(struct emitter *emitter, struct bytes key, struct bytes left,
                           const struct records *rights)
{
    for (uint32_t i = 0; i < rights->count; i++)
        TRY(emit_pair(emitter, key, left, records_value(rights, i)));
    return FARO_OK;
}
