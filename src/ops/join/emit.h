/*
 * One worker's output: puts fragments together as rows, in a sink or, for sorting, in the join's
 * results. There a row has its key, and both of its row ids in front, which break ties.
 *
 *     emitter_open(); emit_pair() and emit_alone(); emitter_close()
 *
 * Keys and fragments are followed by SLACK_BYTES.
 */
#ifndef OPS_JOIN_EMIT_H
#define OPS_JOIN_EMIT_H

#include "ops/join/state.h"
#include "sink/sink_writer.h"

#define RESULT_IDS_BYTES (2 * ROW_ID_BYTES)

struct emitter {
    const struct join *join;
    struct worker *worker;
    size_t row_id_bytes;
    bool stand_ins, sorts, sets_sizes;
    struct bytes no_right;
    struct sink_writer *writer;
    struct sink_writer own_writer;
    struct record_buffer results;
};

/* For a caller that has a writer. It needs no closing. */
struct emitter emitter_for(const struct join *join, struct sink_writer *writer);

/* With a writer of its own. Call emitter_close() after a failure too. */
faro_status emitter_open(struct emitter *emitter, const struct join *join, struct worker *worker);
/* Writes what is left, unless `status` is a failure. Returns the outcome of both. */
faro_status emitter_close(struct emitter *emitter, faro_status status);

/* The row id of a missing side. */
static const uint8_t no_row_id[ROW_ID_BYTES];

faro_status emit_result(struct emitter *emitter, struct bytes key, struct bytes head,
                        struct bytes tail, const uint8_t *left_row_id, const uint8_t *right_row_id);

faro_status emit_typed_row(struct sink_writer *writer, struct bytes head, struct bytes tail);

/* copy_loosely() would read so far past a short row of a table as to miss the cache again. */
static ALWAYS_INLINE void copy_fragment(uint8_t *to, struct bytes text)
{
    if (text.size <= 32)
        memcpy(to, text.data, 32);
    else
        copy_loosely(to, text.data, text.size);
}

static ALWAYS_INLINE faro_status emit_row(struct emitter *emitter, struct bytes key,
                                          struct bytes head, struct bytes tail,
                                          const uint8_t *left_row_id, const uint8_t *right_row_id)
{
    struct sink_writer *writer = emitter->writer;
    if (UNLIKELY(emitter->sorts))
        return emit_result(emitter, key, head, tail, left_row_id, right_row_id);
    if (UNLIKELY(emitter->sets_sizes))
        return emit_typed_row(writer, head, tail);
    uint8_t *at = writer->at;
    if (UNLIKELY(head.size + tail.size > (size_t)(writer->end - at)))
        return sink_write(writer, head, tail, 1);
    copy_fragment(at, head);
    copy_fragment(at + head.size, tail);
    sink_advance(writer, head.size + tail.size);
    return FARO_OK;
}

static ALWAYS_INLINE struct bytes left_text(const struct emitter *emitter, struct bytes fragment)
{
    return (struct bytes){fragment.data + emitter->row_id_bytes,
                          fragment.size - emitter->row_id_bytes};
}

static ALWAYS_INLINE size_t stand_in_size(struct bytes fragment)
{
    return load_le32(fragment.data + fragment.size - STAND_IN_SIZE_BYTES);
}

static ALWAYS_INLINE struct bytes right_text(const struct emitter *emitter, struct bytes fragment)
{
    struct bytes text = left_text(emitter, fragment);
    if (emitter->stand_ins)
        text.size -= stand_in_size(fragment) + STAND_IN_SIZE_BYTES;
    return text;
}

static ALWAYS_INLINE faro_status emit_pair(struct emitter *emitter, struct bytes key,
                                           struct bytes left, struct bytes right)
{
    return emit_row(emitter, key, left_text(emitter, left), right_text(emitter, right), left.data,
                    right.data);
}

static ALWAYS_INLINE faro_status emit_alone(struct emitter *emitter, enum join_side side,
                                            struct bytes key, struct bytes fragment)
{
    if (side == SIDE_LEFT)
        return emit_row(emitter, key, left_text(emitter, fragment), emitter->no_right,
                        fragment.data, no_row_id);
    struct bytes text = right_text(emitter, fragment);
    struct bytes stand_in = {text.data + text.size, stand_in_size(fragment)};
    return emit_row(emitter, key, stand_in, text, no_row_id, fragment.data);
}

/* emit_pair() for one left row and each of `rights`. */
faro_status emit_all_pairs(struct emitter *emitter, struct bytes key, struct bytes left,
                           const struct records *rights);
/* emit_alone() for each row. */
faro_status emit_all_alone(struct emitter *emitter, enum join_side side,
                           const struct records *rows);

#endif
