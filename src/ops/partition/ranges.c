#include "ops/partition/ranges.h"

#include <stdlib.h>

/* A longer key is sampled by its beginning, which bounds the sample at 16 MiB. */
struct sampled_key {
    uint8_t size;
    uint8_t key[UINT8_MAX];
};

struct sampled {
    uint64_t hash;
    uint32_t slot;
};

/* One to one, so no two records of an input tie. */
static uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static faro_status add_to_heap(struct ranges *ranges, uint64_t hash, uint32_t *slot)
{
    size_t at = ranges->sampled;
    TRY(region_grow(&ranges->heap, ranges->budget, (at + 1) * sizeof(struct sampled)));
    TRY(region_grow(&ranges->keys, ranges->budget, (at + 1) * sizeof(struct sampled_key)));
    struct sampled *heap = (struct sampled *)ranges->heap.data;
    for (; at && heap[(at - 1) / 2].hash < hash; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    *slot = ranges->sampled++;
    heap[at] = (struct sampled){hash, *slot};
    return FARO_OK;
}

/* Returns the slot that the highest hash gives up. */
static uint32_t replace_highest(struct ranges *ranges, uint64_t hash)
{
    struct sampled *heap = (struct sampled *)ranges->heap.data, item = {hash, heap[0].slot};
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < ranges->sampled; at = child) {
        child += child + 1 < ranges->sampled && heap[child + 1].hash > heap[child].hash;
        if (heap[child].hash < hash)
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
    ranges->unsampled_hashes = UINT64_MAX - heap[0].hash;
    return item.slot;
}

static faro_status offer(struct ranges *ranges, uint64_t hash, struct bytes key)
{
    uint32_t index;
    if (ranges->sampled < RANGE_SAMPLE_KEYS)
        TRY(add_to_heap(ranges, hash, &index));
    else if (hash < ((const struct sampled *)ranges->heap.data)->hash)
        index = replace_highest(ranges, hash);
    else
        return FARO_OK;
    struct sampled_key *slot = (struct sampled_key *)ranges->keys.data + index;
    slot->size = MIN(key.size, sizeof slot->key);
    memcpy(slot->key, key.data, slot->size);
    return FARO_OK;
}

faro_status ranges_sample(struct ranges *ranges, const struct records *keyed, struct position first)
{
    uint64_t base = mix(first.input + 1) + first.record;
    uint64_t highest = UINT64_MAX - ranges->unsampled_hashes;
    for (uint32_t i = 0; i < keyed->count; i++) {
        uint64_t hash = mix(base + i);
        if (LIKELY(hash > highest))
            continue;
        pthread_mutex_lock(&ranges->mutex);
        faro_status status = offer(ranges, hash, records_key(keyed, i));
        pthread_mutex_unlock(&ranges->mutex);
        TRY(status);
    }
    return FARO_OK;
}

static struct bytes key_in(const struct ranges *ranges, const struct sampled *sampled)
{
    const struct sampled_key *slot = (const struct sampled_key *)ranges->keys.data + sampled->slot;
    return (struct bytes){slot->key, slot->size};
}

static int compare_sampled(const void *a, const void *b, void *ranges)
{
    return bytes_compare(key_in(ranges, a), key_in(ranges, b));
}

/* Padded with zeroes, so a lower prefix means a lower key. */
static uint64_t prefix_of(struct bytes key, size_t skipped)
{
    size_t size = key.size - skipped;
    uint64_t prefix = load_be64(key.data + skipped);
    return size >= 8 ? prefix : prefix & ~(UINT64_MAX >> (8 * size));
}

static faro_status index_bounds(struct ranges *ranges)
{
    struct records bounds = record_buffer_records(&ranges->bounds);
    if (!bounds.count)
        return FARO_OK;
    struct bytes low = records_value(&bounds, 0), high = records_value(&bounds, bounds.count - 1);
    size_t shared = 0;
    while (shared < MIN(low.size, high.size) && low.data[shared] == high.data[shared])
        shared++;
    ranges->shared_bytes = shared;
    TRY(region_reserve(&ranges->prefixes, ranges->budget, bounds.count * sizeof(uint64_t)));
    for (uint32_t i = 0; i < bounds.count; i++)
        ((uint64_t *)ranges->prefixes.data)[i] = prefix_of(records_value(&bounds, i), shared);
    return FARO_OK;
}

faro_status ranges_choose_bounds(struct ranges *ranges, uint32_t count)
{
    ranges->bounds.budget = ranges->budget;
    if (!ranges->sampled)
        return FARO_OK;
    struct sampled *sample = (struct sampled *)ranges->heap.data;
    qsort_r(sample, ranges->sampled, sizeof *sample, compare_sampled, ranges);
    struct bytes last = key_in(ranges, sample);
    for (uint64_t range = 1; range < count; range++) {
        struct bytes bound = key_in(ranges, &sample[range * ranges->sampled / count]);
        if (!bytes_equal(bound, last))
            TRY(record_buffer_append(&ranges->bounds, (struct bytes){0}, bound));
        last = bound;
    }
    region_free(&ranges->heap);
    region_free(&ranges->keys);
    return index_bounds(ranges);
}

void ranges_save(const struct ranges *ranges, struct packer *packer)
{
    struct records bounds = record_buffer_records(&ranges->bounds);
    pack_number(packer, bounds.count);
    for (uint32_t i = 0; i < bounds.count; i++)
        pack_string(packer, records_value(&bounds, i));
}

faro_status ranges_restore(struct ranges *ranges, struct unpacker *unpacker)
{
    ranges->bounds.budget = ranges->budget;
    struct bytes last = {0};
    for (size_t count = unpack_count(unpacker, 1); count; count--) {
        struct bytes bound = unpack_string(unpacker);
        unpacker->bad |= bytes_compare(last, bound) >= 0;
        TRY(unpack_check(unpacker));
        TRY(record_buffer_append(&ranges->bounds, (struct bytes){0}, bound));
        last = bound;
    }
    return index_bounds(ranges);
}

/* How many of the ascending `prefixes`, one at least, are below `prefix`. Free of branches. */
static size_t count_below(const uint64_t *prefixes, size_t count, uint64_t prefix)
{
    size_t low = 0;
    for (; count > 1; count -= count / 2)
        low += prefixes[low + count / 2 - 1] < prefix ? count / 2 : 0;
    return low + (prefixes[low] < prefix);
}

static uint32_t find_one(const struct ranges *ranges, const struct records *bounds,
                         struct bytes key)
{
    const uint64_t *prefixes = (const uint64_t *)ranges->prefixes.data;
    size_t shared = ranges->shared_bytes, low = 0, high = bounds->count;
    if (key.size >= shared && memcmp(key.data, bounds->values, shared) == 0) {
        uint64_t prefix = prefix_of(key, shared);
        low = count_below(prefixes, high, prefix);
        if (low == high || prefixes[low] != prefix)
            return low;
    }
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bytes_compare(records_value(bounds, middle), key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void ranges_find(const struct ranges *ranges, const struct records *keyed, uint32_t *partitions)
{
    struct records bounds = record_buffer_records(&ranges->bounds);
    for (uint32_t i = 0; i < keyed->count; i++)
        partitions[i] = bounds.count ? find_one(ranges, &bounds, records_key(keyed, i)) : 0;
}

void ranges_free(struct ranges *ranges)
{
    region_free(&ranges->heap);
    region_free(&ranges->keys);
    region_free(&ranges->prefixes);
    record_buffer_free(&ranges->bounds);
}
