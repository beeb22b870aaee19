#include "source/caller_batch.h"

struct extents {
    size_t keys, values, records;
};

static struct extents extents_of(const struct caller_batch *batch)
{
    return (struct extents){batch->buffer.keys.size, batch->buffer.values.size, batch->capacity};
}

static size_t own_bytes(struct extents extents)
{
    return extents.keys + extents.values + extents.records * 2 * sizeof(uint32_t);
}

static size_t peak_bytes(const struct caller_batch *batch, struct extents extents)
{
    size_t own = own_bytes(extents);
    size_t combining = batch->combines ? own / 2 + extents.records * sizeof(faro_bytes) : 0;
    return own + extents.records * batch->sort_bytes + combining;
}

size_t caller_batch_bytes(const struct caller_batch *batch)
{
    return own_bytes(extents_of(batch));
}

size_t caller_batch_peak_bytes(const struct caller_batch *batch)
{
    return peak_bytes(batch, extents_of(batch));
}

/* A quarter more each time, so that a full batch has used most of its limit. */
static size_t step(size_t size, size_t needed)
{
    return needed <= size ? size : MAX(needed, size + size / 4);
}

static faro_status reserve(struct caller_batch *batch, struct extents extents)
{
    struct record_buffer *buffer = &batch->buffer;
    size_t table_bytes = (extents.records + 1) * sizeof(uint32_t);
    TRY(region_reserve(&buffer->keys, buffer->budget, extents.keys));
    TRY(region_reserve(&buffer->values, buffer->budget, extents.values));
    TRY(region_reserve(&buffer->key_at, buffer->budget, table_bytes));
    TRY(region_reserve(&buffer->value_at, buffer->budget, table_bytes));
    batch->capacity = extents.records;
    return FARO_OK;
}

faro_status caller_batch_grow(struct caller_batch *batch, size_t key_size, size_t value_size,
                              size_t limit_bytes)
{
    const struct record_buffer *buffer = &batch->buffer;
    struct extents next = {
        .keys = step(buffer->keys.size, buffer->key_bytes + key_size),
        .values = step(buffer->values.size, buffer->value_bytes + value_size),
        .records = step(batch->capacity, MAX(buffer->count + 1, 64)),
    };
    if (!buffer->count)
        return reserve(batch, next);
    limit_bytes = MIN(limit_bytes, BATCH_BYTES_MAX);
    if (peak_bytes(batch, next) > limit_bytes)
        return FARO_OK;
    /* Round up to whole huge pages, since a partial one would be faulted in as small pages. */
    struct extents whole = next;
    whole.values = round_up(next.values + SLACK_BYTES, HUGE_PAGE_BYTES) - SLACK_BYTES;
    if (next.values > MAX(buffer->values.size, HUGE_PAGE_BYTES) &&
        peak_bytes(batch, whole) <= limit_bytes)
        next = whole;
    faro_status status = reserve(batch, next);
    return status == FARO_E_MEMORY ? FARO_OK : status;
}

faro_status caller_batch_reserve(struct caller_batch *batch, size_t value_bytes)
{
    return region_reserve(&batch->buffer.values, batch->buffer.budget, value_bytes);
}

void caller_batch_clear(struct caller_batch *batch, size_t limit_bytes)
{
    /*
     * If the sizes of keys and values have changed, a mostly unused buffer would starve the others.
     */
    const struct record_buffer *buffer = &batch->buffer;
    struct extents used = {buffer->key_bytes, buffer->value_bytes, buffer->count};
    size_t peak = caller_batch_peak_bytes(batch);
    if (peak > limit_bytes || peak_bytes(batch, used) < peak / 2)
        caller_batch_free(batch);
    else
        record_buffer_clear(&batch->buffer);
}

void caller_batch_free(struct caller_batch *batch)
{
    record_buffer_free(&batch->buffer);
    batch->capacity = 0;
}
