/*
 * The buffer that records are copied into, or written in. It grows as needed, up to 4 GiB.
 *
 * There are three ways to add a record: append a copy; reserve room, write at the ends of `keys`
 * and `values`, and commit; or put a value of unknown length together, and end it.
 */
#ifndef BASE_RECORD_BUFFER_H
#define BASE_RECORD_BUFFER_H

#include "base/records.h"

/* Set `budget` and zero the rest. */
struct record_buffer {
    struct budget *budget;
    struct region values, value_at, keys, key_at;
    size_t value_bytes, key_bytes;
    size_t partial_bytes; /* of a value that is being put together, after `value_bytes` */
    uint32_t count;
};

/* Valid until the buffer changes. */
struct records record_buffer_records(const struct record_buffer *buffer);
/* Forgets the records and keeps the memory. */
void record_buffer_clear(struct record_buffer *buffer);
void record_buffer_free(struct record_buffer *buffer);

static inline struct bytes record_buffer_value(const struct record_buffer *buffer, size_t ordinal)
{
    const uint32_t *at = (const uint32_t *)buffer->value_at.data + ordinal;
    return (struct bytes){buffer->values.data + at[0], at[1] - at[0]};
}

/* What the records take, with their offsets and `extra_bytes` for each. */
static inline size_t record_buffer_bytes(const struct record_buffer *buffer, size_t extra_bytes)
{
    return buffer->key_bytes + buffer->value_bytes +
           buffer->count * (RECORD_OFFSET_BYTES + extra_bytes);
}

faro_status record_buffer_append(struct record_buffer *buffer, struct bytes key,
                                 struct bytes value);
faro_status record_buffer_append_all(struct record_buffer *buffer, const struct records *records);

/* Makes room for `count` more records with that many bytes between them. */
faro_status record_buffer_reserve(struct record_buffer *buffer, size_t count, size_t key_bytes,
                                  size_t value_bytes);

/* The same for one record, without a call while there is room. */
static ALWAYS_INLINE faro_status record_buffer_make_room(struct record_buffer *buffer,
                                                         size_t key_size, size_t value_size)
{
    size_t offset_bytes = (buffer->count + (size_t)2) * sizeof(uint32_t);
    if (LIKELY(offset_bytes <= MIN(buffer->key_at.size, buffer->value_at.size) &&
               buffer->key_bytes + key_size < buffer->keys.size &&
               buffer->value_bytes + value_size < buffer->values.size))
        return FARO_OK;
    return record_buffer_reserve(buffer, 1, key_size + 1, value_size + 1);
}

static inline void record_buffer_commit(struct record_buffer *buffer, size_t key_size,
                                        size_t value_size)
{
    buffer->count++;
    ((uint32_t *)buffer->key_at.data)[buffer->count] = buffer->key_bytes += key_size;
    ((uint32_t *)buffer->value_at.data)[buffer->count] = buffer->value_bytes += value_size;
}

/* Gives room for `size` more bytes of the partial value, followed by SLACK_BYTES. */
static ALWAYS_INLINE faro_status value_room(struct record_buffer *buffer, size_t size,
                                            uint8_t **room)
{
    if (UNLIKELY(buffer->value_bytes + buffer->partial_bytes + size >= buffer->values.size))
        TRY(record_buffer_reserve(buffer, 1, 0, buffer->partial_bytes + size + 1));
    *room = buffer->values.data + buffer->value_bytes + buffer->partial_bytes;
    return FARO_OK;
}

static ALWAYS_INLINE faro_status value_put(struct record_buffer *buffer, const void *data,
                                           size_t size)
{
    uint8_t *room;
    TRY(value_room(buffer, size, &room));
    if (size)
        memcpy(room, data, size);
    buffer->partial_bytes += size;
    return FARO_OK;
}

#define value_put_literal(buffer, text) value_put((buffer), (text), sizeof(text) - 1)

/* Like value_put(), but faster, for text that is followed by SLACK_BYTES. */
static ALWAYS_INLINE faro_status value_copy(struct record_buffer *buffer, struct bytes text)
{
    uint8_t *room;
    TRY(value_room(buffer, text.size, &room));
    copy_loosely(room, text.data, text.size);
    buffer->partial_bytes += text.size;
    return FARO_OK;
}

static ALWAYS_INLINE faro_status value_repeat(struct record_buffer *buffer, uint8_t byte,
                                              size_t count)
{
    uint8_t *room;
    TRY(value_room(buffer, count, &room));
    memset(room, byte, count);
    buffer->partial_bytes += count;
    return FARO_OK;
}

/* Makes a record of the partial value. `key` is empty, or is followed by SLACK_BYTES. */
static ALWAYS_INLINE faro_status value_end(struct record_buffer *buffer, struct bytes key)
{
    TRY(record_buffer_make_room(buffer, key.size, buffer->partial_bytes));
    if (key.size)
        copy_loosely(buffer->keys.data + buffer->key_bytes, key.data, key.size);
    record_buffer_commit(buffer, key.size, buffer->partial_bytes);
    buffer->partial_bytes = 0;
    return FARO_OK;
}

/* Copies records, with their offsets, into the one region `buffer`. `copy` may be `records`. */
faro_status records_copy(const struct records *records, struct budget *budget,
                         struct region *buffer, struct records *copy);

#endif
