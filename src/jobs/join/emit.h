/*
 * One worker's way out: puts shares together as rows, in a port or, for sorting, in the join's
 * results. There a row has its key, and both of its stamps in front, by which ties are settled.
 *
 *     emitter_open(); emit_pair() and emit_alone(); emitter_close()
 *
 * Keys and shares are followed by SLACK_BYTES.
 */
#ifndef JOBS_JOIN_EMIT_H
#define JOBS_JOIN_EMIT_H

#include "jobs/join/state.h"

#define RESULT_STAMPS_BYTES (2 * STAMP_BYTES)

struct emitter {
    const struct join *join;
    struct worker *worker;
    size_t stamp_bytes;
    bool stand_ins, sorts;
    struct bytes no_right;
    struct port port;
    struct arena results;
};

/* `piece_bytes` is as for port_open(). Call emitter_close() after a failure too. */
faro_status emitter_open(struct emitter *emitter, const struct join *join, struct worker *worker,
                         size_t piece_bytes);
/* Writes what is left, unless `status` is a failure. Returns the outcome of both. */
faro_status emitter_close(struct emitter *emitter, faro_status status);

/* The stamp of a missing side. */
static const uint8_t no_stamp[STAMP_BYTES];

faro_status emit_result(struct emitter *emitter, struct bytes key, struct bytes head,
                        struct bytes tail, const uint8_t *left_stamp, const uint8_t *right_stamp);

static ALWAYS_INLINE faro_status emit_row(struct emitter *emitter, struct bytes key,
                                          struct bytes head, struct bytes tail,
                                          const uint8_t *left_stamp, const uint8_t *right_stamp)
{
    struct port *port = &emitter->port;

    if (UNLIKELY(emitter->sorts))
        return emit_result(emitter, key, head, tail, left_stamp, right_stamp);
    if (UNLIKELY(head.size + tail.size > (size_t)(port->end - port->at)))
        return port_write_parts(port, head, tail, 1);
    uint8_t *room = port->at;
    copy_loosely(room, head.data, head.size);
    copy_loosely(room + head.size, tail.data, tail.size);
    port_advance(port, head.size + tail.size);
    return FARO_OK;
}

static ALWAYS_INLINE struct bytes left_text(const struct emitter *emitter, struct bytes share)
{
    return (struct bytes){share.data + emitter->stamp_bytes, share.size - emitter->stamp_bytes};
}

static ALWAYS_INLINE size_t stand_in_size(struct bytes share)
{
    return load_le32(share.data + share.size - STAND_IN_SIZE_BYTES);
}

static ALWAYS_INLINE struct bytes right_text(const struct emitter *emitter, struct bytes share)
{
    struct bytes text = left_text(emitter, share);
    if (emitter->stand_ins)
        text.size -= stand_in_size(share) + STAND_IN_SIZE_BYTES;
    return text;
}

static ALWAYS_INLINE faro_status emit_pair(struct emitter *emitter, struct bytes key,
                                           struct bytes left, struct bytes right)
{
    return emit_row(emitter, key, left_text(emitter, left), right_text(emitter, right), left.data,
                    right.data);
}

static ALWAYS_INLINE faro_status emit_alone(struct emitter *emitter, enum join_side side,
                                            struct bytes key, struct bytes share)
{
    if (side == SIDE_LEFT)
        return emit_row(emitter, key, left_text(emitter, share), emitter->no_right, share.data,
                        no_stamp);
    struct bytes text = right_text(emitter, share);
    struct bytes stand_in = {text.data + text.size, stand_in_size(share)};
    return emit_row(emitter, key, stand_in, text, no_stamp, share.data);
}

/* emit_alone() for each row. */
faro_status emit_all_alone(struct emitter *emitter, enum join_side side,
                           const struct records *rows);

#endif
