/*
 * A batch of the caller's records in the making: an arena that grows by steps up to a limit. The
 * limit counts what sorting the batch will take, and only a step looks at it, not each record.
 */
#ifndef API_INTAKE_H
#define API_INTAKE_H

#include "base/records.h"
#include "shuffle/engine.h"

/* Set the arena's budget and the costs, and zero the rest. */
struct intake {
    struct arena arena;
    size_t sort_bytes; /* for each record */
    bool combines;     /* which takes a list of the values, and room for the results */
    uint32_t capacity; /* in records */
};

static inline bool intake_has_room(const struct intake *intake, size_t key_size, size_t value_size)
{
    const struct arena *arena = &intake->arena;
    return arena->count < intake->capacity && key_size <= arena->keys.size - arena->key_bytes &&
           value_size <= arena->values.size - arena->value_bytes;
}

/*
 * Tries to make room. A batch that would pass `limit_bytes`, or is refused memory, stays as it is:
 * it is full. An empty one takes a record of any size, or fails.
 */
faro_status intake_grow(struct intake *intake, size_t key_size, size_t value_size,
                        size_t limit_bytes);
/* Makes room for that many bytes of values in all, whatever the limit. */
faro_status intake_reserve(struct intake *intake, size_t value_bytes);
/* Forgets the records, and keeps what the next batch is likely to use of `limit_bytes`. */
void intake_clear(struct intake *intake, size_t limit_bytes);
void intake_free(struct intake *intake);

/* The memory that it has, and the same with what sorting will add. */
size_t intake_bytes(const struct intake *intake);
size_t intake_peak_bytes(const struct intake *intake);

/* Refuses a record beyond the engine's limit. */
static inline faro_status intake_admit(const struct faro_engine *engine, const faro_record *record)
{
    size_t limit = engine->record_limit_bytes;
    if (LIKELY(record->key.size <= limit && record->value.size <= limit - record->key.size))
        return FARO_OK;
    return fail(FARO_E_LIMIT, "a record is beyond the limit of %zu bytes; raise `memory_bytes`",
                limit);
}

#endif
