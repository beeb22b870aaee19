/* The parts of emitting rows that are not on the hot path. */
#include "jobs/join/emit.h"

#include "jobs/join/pen.h"

faro_status emitter_open(struct emitter *emitter, const struct join *join, struct worker *worker,
                         size_t piece_bytes)
{
    *emitter = (struct emitter){
        .join = join,
        .worker = worker,
        .stamp_bytes = join->shape.stamp_bytes,
        .stand_ins = join->shape.stand_ins,
        .sorts = join->results != NULL,
        .no_right = shape_text(&join->shape, SHAPE_NO_RIGHT),
        .results.budget = &join->engine->budget,
    };
    return emitter->sorts ? FARO_OK : port_open(&emitter->port, join->output, worker, piece_bytes);
}

static faro_status flush_results(struct emitter *emitter)
{
    if (!emitter->results.count)
        return FARO_OK;
    struct records rows = arena_records(&emitter->results);
    TRY(runs_add(emitter->join->results, emitter->worker, &rows, (struct position){0}));
    arena_clear(&emitter->results);
    return FARO_OK;
}

faro_status emitter_close(struct emitter *emitter, faro_status status)
{
    if (status == FARO_OK)
        status = emitter->sorts ? flush_results(emitter) : port_finish(&emitter->port);
    port_close(&emitter->port);
    arena_free(&emitter->results);
    return status;
}

faro_status emit_result(struct emitter *emitter, struct bytes key, struct bytes head,
                        struct bytes tail, const uint8_t *left_stamp, const uint8_t *right_stamp)
{
    struct arena *results = &emitter->results;
    size_t size = RESULT_STAMPS_BYTES + head.size + tail.size;

    TRY(arena_make_room(results, key.size, size));
    uint8_t *value = results->values.data + results->value_bytes;
    memcpy(value, left_stamp, STAMP_BYTES);
    memcpy(value + STAMP_BYTES, right_stamp, STAMP_BYTES);
    copy_loosely(value + RESULT_STAMPS_BYTES, head.data, head.size);
    copy_loosely(value + RESULT_STAMPS_BYTES + head.size, tail.data, tail.size);
    copy_loosely(results->keys.data + results->key_bytes, key.data, key.size);
    arena_commit(results, key.size, size);

    size_t held = results->key_bytes + results->value_bytes +
                  results->count * (ROW_OFFSET_BYTES + KEY_SORT_BYTES);
    return held < emitter->join->memory.results_bytes ? FARO_OK : flush_results(emitter);
}

faro_status emit_all_alone(struct emitter *emitter, enum join_side side, const struct records *rows)
{
    for (uint32_t i = 0; i < rows->count; i++)
        TRY(emit_alone(emitter, side, records_key(rows, i), records_value(rows, i)));
    return FARO_OK;
}
