#include "key/string_index.h"

#include "key/partition_hash.h"

#define FIRST_SLOT_COUNT 1024

/* The slot that holds `string`, or the empty one where it belongs. */
static uint32_t *slot_of(const struct string_index *index, const struct record_buffer *strings,
                         struct bytes string)
{
    uint32_t *slots = (uint32_t *)index->slots.data;
    for (size_t at = partition_hash(string, 0);; at++) {
        uint32_t *slot = &slots[at & (index->slot_count - 1)];
        if (!*slot || bytes_equal(record_buffer_value(strings, *slot - 1), string))
            return slot;
    }
}

uint32_t string_index_find(const struct string_index *index, const struct record_buffer *strings,
                           struct bytes string)
{
    return index->slot_count ? *slot_of(index, strings, string) - 1 : STRING_ABSENT;
}

faro_status string_index_add(struct string_index *index, struct record_buffer *strings,
                             struct bytes string)
{
    if (strings->count >= index->slot_count / 2) {
        size_t slot_count = MAX(2 * index->slot_count, FIRST_SLOT_COUNT);
        TRY(region_reserve(&index->slots, strings->budget, slot_count * sizeof(uint32_t)));
        memset(index->slots.data, 0, index->slot_count * sizeof(uint32_t));
        index->slot_count = slot_count;
        for (uint32_t i = 0; i < strings->count; i++)
            *slot_of(index, strings, record_buffer_value(strings, i)) = i + 1;
    }
    TRY(record_buffer_append(strings, (struct bytes){0}, string));
    *slot_of(index, strings, string) = strings->count;
    return FARO_OK;
}
