/* Writes one value of unknown length, a little at a time, at the end of an arena. */
#ifndef JOBS_JOIN_PEN_H
#define JOBS_JOIN_PEN_H

#include "record/fields.h"

#define ROW_OFFSET_BYTES (2 * sizeof(uint32_t)) /* what an arena spends on each record */

/* Set `arena` and zero the rest. */
struct pen {
    struct arena *arena;
    size_t size; /* of the value so far */
    struct region spare;
};

/* arena_reserve() for one record, without the call while there is room. Leaves no region empty. */
static ALWAYS_INLINE faro_status arena_make_room(struct arena *arena, size_t key_size,
                                                 size_t value_size)
{
    size_t offset_bytes = (arena->count + (size_t)2) * sizeof(uint32_t);
    if (LIKELY(offset_bytes <= MIN(arena->key_at.size, arena->value_at.size) &&
               arena->key_bytes + key_size < arena->keys.size &&
               arena->value_bytes + value_size < arena->values.size))
        return FARO_OK;
    return arena_reserve(arena, 1, key_size + 1, value_size + 1);
}

/* Gives room for `size` more bytes, followed by SLACK_BYTES. */
static ALWAYS_INLINE faro_status pen_room(struct pen *pen, size_t size, uint8_t **room)
{
    struct arena *arena = pen->arena;
    if (UNLIKELY(arena->value_bytes + pen->size + size >= arena->values.size))
        TRY(arena_reserve(arena, 1, 0, pen->size + size + 1));
    *room = arena->values.data + arena->value_bytes + pen->size;
    return FARO_OK;
}

static ALWAYS_INLINE faro_status pen_put(struct pen *pen, const void *data, size_t size)
{
    uint8_t *room;
    TRY(pen_room(pen, size, &room));
    if (size)
        memcpy(room, data, size);
    pen->size += size;
    return FARO_OK;
}

#define pen_literal(pen, text) pen_put((pen), (text), sizeof(text) - 1)

/* For text that is followed by SLACK_BYTES. */
static ALWAYS_INLINE faro_status pen_copy(struct pen *pen, struct bytes text)
{
    uint8_t *room;
    TRY(pen_room(pen, text.size, &room));
    copy_loosely(room, text.data, text.size);
    pen->size += text.size;
    return FARO_OK;
}

static ALWAYS_INLINE faro_status pen_repeat(struct pen *pen, uint8_t byte, size_t count)
{
    uint8_t *room;
    TRY(pen_room(pen, count, &room));
    memset(room, byte, count);
    pen->size += count;
    return FARO_OK;
}

/* Writes `value` as a field of `format`. */
static ALWAYS_INLINE faro_status pen_value(struct pen *pen, const struct format *format,
                                           struct bytes value)
{
    uint8_t *room;
    size_t size;
    TRY(pen_room(pen, field_write_bound(format, value), &room));
    TRY(field_write(format, value, room, &size));
    pen->size += size;
    return FARO_OK;
}

/* Writes a field of any format as one of `format`. */
static ALWAYS_INLINE faro_status pen_field(struct pen *pen, const struct format *format,
                                           const struct field *field)
{
    struct bytes value;
    TRY(field_value(field, &pen->spare, pen->arena->budget, &value));
    return pen_value(pen, format, value);
}

/* Ends the value as a record. `key` is empty, or is followed by SLACK_BYTES. */
static ALWAYS_INLINE faro_status pen_finish(struct pen *pen, struct bytes key)
{
    struct arena *arena = pen->arena;
    TRY(arena_make_room(arena, key.size, pen->size));
    if (key.size)
        copy_loosely(arena->keys.data + arena->key_bytes, key.data, key.size);
    arena_commit(arena, key.size, pen->size);
    pen->size = 0;
    return FARO_OK;
}

#endif
