#include "base/record_buffer.h"

faro_status record_buffer_reserve(struct record_buffer *buffer, size_t count, size_t key_bytes,
                                  size_t value_bytes)
{
    count += buffer->count;
    key_bytes += buffer->key_bytes;
    value_bytes += buffer->value_bytes;
    if (count > RECORDS_MAX || key_bytes > UINT32_MAX || value_bytes > UINT32_MAX)
        return fail(FARO_E_LIMIT, "a batch cannot hold more than 4 GiB");
    TRY(region_grow(&buffer->values, buffer->budget, value_bytes));
    TRY(region_grow(&buffer->keys, buffer->budget, key_bytes));
    TRY(region_grow(&buffer->value_at, buffer->budget, (count + 1) * sizeof(uint32_t)));
    return region_grow(&buffer->key_at, buffer->budget, (count + 1) * sizeof(uint32_t));
}

faro_status record_buffer_append(struct record_buffer *buffer, struct bytes key, struct bytes value)
{
    TRY(record_buffer_reserve(buffer, 1, key.size, value.size));
    if (key.size)
        memcpy(buffer->keys.data + buffer->key_bytes, key.data, key.size);
    if (value.size)
        memcpy(buffer->values.data + buffer->value_bytes, value.data, value.size);
    record_buffer_commit(buffer, key.size, value.size);
    return FARO_OK;
}

faro_status record_buffer_append_all(struct record_buffer *buffer, const struct records *records)
{
    if (!records->count)
        return FARO_OK;
    size_t value_bytes = records->value_at[records->count] - records->value_at[0];
    size_t key_bytes = records_bytes(records) - value_bytes;
    TRY(record_buffer_reserve(buffer, records->count, key_bytes, value_bytes));
    memcpy(buffer->keys.data + buffer->key_bytes, records_key(records, 0).data, key_bytes);
    memcpy(buffer->values.data + buffer->value_bytes, records_value(records, 0).data, value_bytes);
    for (uint32_t i = 0; i < records->count; i++)
        record_buffer_commit(buffer, records_key(records, i).size, records_value(records, i).size);
    return FARO_OK;
}

struct records record_buffer_records(const struct record_buffer *buffer)
{
    static const uint32_t nothing[1 + SLACK_BYTES / sizeof(uint32_t)];
    if (!buffer->count)
        return (struct records){.values = (const uint8_t *)nothing, .value_at = nothing};
    return (struct records){buffer->values.data, (const uint32_t *)buffer->value_at.data,
                            buffer->keys.data, (const uint32_t *)buffer->key_at.data,
                            buffer->count};
}

void record_buffer_clear(struct record_buffer *buffer)
{
    buffer->count = 0;
    buffer->key_bytes = buffer->value_bytes = buffer->partial_bytes = 0;
}

void record_buffer_free(struct record_buffer *buffer)
{
    region_free(&buffer->values);
    region_free(&buffer->value_at);
    region_free(&buffer->keys);
    region_free(&buffer->key_at);
    record_buffer_clear(buffer);
}

faro_status records_copy(const struct records *records, struct budget *budget,
                         struct region *buffer, struct records *copy)
{
    size_t table_bytes = (records->count + 1) * sizeof(uint32_t);
    size_t tables = records->key_at ? 2 : 1;
    TRY(region_reserve(buffer, budget, tables * table_bytes + records_bytes(records)));
    const uint32_t *from_at[] = {records->value_at, records->key_at};
    const uint8_t *from[] = {records->values, records->keys};
    uint32_t *to_at[2] = {0};
    uint8_t *to[2] = {0}, *next = buffer->data + tables * table_bytes;
    for (size_t table = 0; table < tables; table++) {
        uint32_t begin = from_at[table][0], size = from_at[table][records->count] - begin;
        to_at[table] = (uint32_t *)(buffer->data + table * table_bytes);
        for (size_t i = 0; i <= records->count; i++)
            to_at[table][i] = from_at[table][i] - begin;
        to[table] = next;
        if (size)
            next = mempcpy(next, from[table] + begin, size);
    }
    *copy = (struct records){to[0], to_at[0], to[1], to_at[1], records->count};
    return FARO_OK;
}
