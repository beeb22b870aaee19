/*
 * Collects a library caller's records in a buffer that grows by steps, up to a limit. The limit
 * includes the memory for sorting the batch. It is checked at each step, not for each record.
 */
#ifndef SOURCE_CALLER_BATCH_H
#define SOURCE_CALLER_BATCH_H

#include "base/record_buffer.h"
#include "runtime/engine.h"

/* Set the buffer's budget and the costs, and zero the rest. */
struct caller_batch {
    struct record_buffer buffer;
    size_t sort_bytes; /* for each record */
    bool combines;     /* which takes a list of the values, and room for the results */
    uint32_t capacity; /* in records */
};

static inline bool caller_batch_has_room(const struct caller_batch *batch, size_t key_size,
                                         size_t value_size)
{
    const struct record_buffer *buffer = &batch->buffer;
    return buffer->count < batch->capacity && key_size <= buffer->keys.size - buffer->key_bytes &&
           value_size <= buffer->values.size - buffer->value_bytes;
}

/*
 * Tries to make room. A batch that would pass `limit_bytes`, or is refused memory, stays as it is:
 * it is full. An empty one takes a record of any size, or fails.
 */
faro_status caller_batch_grow(struct caller_batch *batch, size_t key_size, size_t value_size,
                              size_t limit_bytes);
/* Makes room for that many bytes of values in all, whatever the limit. */
faro_status caller_batch_reserve(struct caller_batch *batch, size_t value_bytes);
/* Forgets the records, and keeps what the next batch is likely to use of `limit_bytes`. */
void caller_batch_clear(struct caller_batch *batch, size_t limit_bytes);
void caller_batch_free(struct caller_batch *batch);

/* The memory that it holds now, and the most that it will hold while it is sorted. */
size_t caller_batch_bytes(const struct caller_batch *batch);
size_t caller_batch_peak_bytes(const struct caller_batch *batch);

/* Refuses a record beyond the engine's limit. */
static inline faro_status caller_batch_admit(const struct faro_engine *engine,
                                             const faro_record *record)
{
    size_t limit = engine->record_limit_bytes;
    if (LIKELY(record->key.size <= limit && record->value.size <= limit - record->key.size))
        return FARO_OK;
    return fail(FARO_E_LIMIT, "a record is beyond the limit of %zu bytes; raise {memory}", limit);
}

#endif
