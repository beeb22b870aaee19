/* The parts of emitting rows that are not on the hot path. */
#include "ops/join/emit.h"

struct emitter emitter_for(const struct join *join, struct sink_writer *writer)
{
    return (struct emitter){
        .join = join,
        .worker = writer->worker,
        .row_id_bytes = join->layout.row_id_bytes,
        .stand_ins = join->layout.stand_ins,
        .sorts = join->results != NULL,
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

static faro_status flush_results(struct emitter *emitter)
{
    if (!emitter->results.count)
        return FARO_OK;
    struct records rows = record_buffer_records(&emitter->results);
    TRY(runs_add(emitter->join->results, emitter->worker, &rows, (struct position){0}));
    record_buffer_clear(&emitter->results);
    return FARO_OK;
}

faro_status emitter_close(struct emitter *emitter, faro_status status)
{
    status = sink_writer_close(&emitter->own_writer, status ?: flush_results(emitter));
    record_buffer_free(&emitter->results);
    return status;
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
    copy_loosely(value + RESULT_IDS_BYTES, head.data, head.size);
    copy_loosely(value + RESULT_IDS_BYTES + head.size, tail.data, tail.size);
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
