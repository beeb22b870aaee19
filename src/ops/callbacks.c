#include "ops/callbacks.h"

/* A larger group's values are listed in a region, whose cost is small beside so many. */
#define STACK_VALUES 1024

static faro_bytes callers_key(const struct callbacks *callbacks, const void *key, size_t size)
{
    return (faro_bytes){(const uint8_t *)key + callbacks->prefix_bytes,
                        size - callbacks->prefix_bytes};
}

static int compare(void *context, const void *a, size_t a_size, const void *b, size_t b_size)
{
    const struct callbacks *callbacks = context;
    int sign = callbacks->prefix_bytes ? memcmp(a, b, callbacks->prefix_bytes) : 0;
    return sign ? sign
                : callbacks->compare(callbacks->context, callers_key(callbacks, a, a_size),
                                     callers_key(callbacks, b, b_size));
}

struct order callbacks_order(struct callbacks *callbacks)
{
    return (struct order){.compare = callbacks->compare ? compare : NULL, .context = callbacks};
}

/* The caller writes its result straight into the buffer, in the place of a framed value. */
static faro_status append_result(const struct callbacks *callbacks, struct bytes whole_key,
                                 const faro_bytes *values, size_t count, struct record_buffer *out)
{
    const struct framing *framing = &callbacks->framing;
    faro_bytes key = callers_key(callbacks, whole_key.data, whole_key.size);
    size_t overhead = framing_overhead(framing, key.size);
    size_t size = values[0].size, capacity;
    uint8_t *frame;
    do {
        TRY(record_buffer_reserve(out, 1, whole_key.size, overhead + size));
        frame = out->values.data + out->value_bytes;
        capacity = out->values.size - out->value_bytes - overhead;
        size = callbacks->combine(callbacks->context, key, values, count,
                                  frame + framing_head(framing, key.size), capacity);
        if (size == FARO_COMBINE_FAILED)
            return fail(FARO_E_INPUT, "the combiner failed");
        if (size > callbacks->record_limit_bytes - key.size)
            return fail(FARO_E_LIMIT,
                        "a combined record is beyond the limit of %zu bytes; raise {memory}",
                        callbacks->record_limit_bytes);
    } while (size > capacity);
    TRY(framing_seal(framing, frame, key, size));
    bytes_store(out->keys.data + out->key_bytes, bytes_public(whole_key));
    record_buffer_commit(out, whole_key.size, overhead + size);
    return FARO_OK;
}

static faro_status combine(void *context, const struct selection *group, struct record_buffer *out)
{
    const struct callbacks *callbacks = context;
    faro_bytes few[STACK_VALUES], *values = few;
    struct region many = {0};
    if (group->count > STACK_VALUES) {
        TRY(region_reserve(&many, out->budget, group->count * sizeof *values));
        values = (faro_bytes *)many.data;
    }
    size_t count = 0;
    do {
        faro_record record = {0};
        framing_split(&callbacks->framing, selection_value(group, count), &record);
        values[count] = record.value;
    } while (++count < group->count);
    faro_status status = append_result(callbacks, selection_key(group, 0), values, count, out);
    region_free(&many);
    return status;
}

struct runs callbacks_runs(struct callbacks *callbacks, struct job *job)
{
    return (struct runs){
        .job = job,
        .order = callbacks_order(callbacks),
        .fold = {callbacks->combine != NULL, combine, callbacks},
        /* A host has other uses for spare memory, and no way to take it back from our cache. */
        .to_disk = lease_has_host(&job->lease),
    };
}
