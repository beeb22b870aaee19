/*
 * Records are sorted seven bytes at a time. Each entry carries a prefix,
 *
 *      63                              8 7      0
 *     | seven bytes, padded with zeroes | length |    length: bytes left, or 8 for more than seven
 *
 * and entries whose prefixes tie are sorted again on the next seven, or on the value once the key
 * has ended. Bytes that a whole group shares are stepped over in one go. A group that loses only
 * a few entries in a step is next sorted by how many bytes each entry shares with the longest one,
 * which takes one step however long the shared prefixes are.
 *
 * A merge is the same sort, over a slice small enough for the cache. A tree of losers would pay a
 * mispredicted branch, and often a memcmp, for each doubling of the runs; this pays for neither.
 */
#include "sort/key_sort.h"

#include "sort/radix.h"

#define PREFIX_BYTES 7
#define PREFIX_CONTINUES 8
#define PREFETCH_AHEAD 16
_Static_assert(KEY_SORT_BYTES == 2 * sizeof(struct prefixed), "the items and their spare");

/* Where in the records a group's order is still open. */
struct level {
    const struct order *order;
    const struct records *parts;
    bool mark_ties;
    bool in_value;
    size_t depth;
    const struct prefixed *end; /* of all the items: a small group prefetches for those after it */
};

static ALWAYS_INLINE struct bytes rest_of(const struct level *level, uint64_t entry)
{
    const struct records *part = &level->parts[entry_part(entry)];
    struct bytes text = level->in_value ? records_value(part, entry_ordinal(entry))
                                        : records_key(part, entry_ordinal(entry));
    size_t trim = level->in_value ? level->order->value_trim : 0;
    return (struct bytes){text.data + level->depth, text.size - trim - level->depth};
}

static size_t shared_length(const uint8_t *a, const uint8_t *b, size_t most)
{
    for (size_t at = 0; at < most; at += 8) {
        uint64_t difference = load_le64(a + at) ^ load_le64(b + at);
        if (difference)
            return MIN(at + __builtin_ctzll(difference) / 8, most);
    }
    return most;
}

static void skip_shared(struct level *level, const struct prefixed *items, size_t count)
{
    /* Widens by steps, so that one long pair cannot cost more than the group has in common. */
    for (size_t window = 64;; window *= 2) {
        struct bytes first = rest_of(level, items[0].entry);
        size_t shared = MIN(first.size, window);
        for (size_t i = count - 1; i && shared; i--) {
            struct bytes other = rest_of(level, items[i].entry);
            shared = shared_length(first.data, other.data, MIN(shared, other.size));
        }
        level->depth += shared;
        if (shared < window)
            return;
    }
}

/* Returns the bits that vary. */
static uint64_t load_prefixes(struct level level, struct prefixed *items, size_t count)
{
    uint64_t flip = level.order->descending ? UINT64_MAX : 0, any = 0, all = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        if (items + i + PREFETCH_AHEAD < level.end)
            __builtin_prefetch(rest_of(&level, items[i + PREFETCH_AHEAD].entry).data);
        struct bytes rest = rest_of(&level, items[i].entry);
        uint64_t kept = ~(UINT64_MAX >> (8 * MIN(rest.size, PREFIX_BYTES)));
        uint64_t prefix = ((load_be64(rest.data) & kept) | MIN(rest.size, PREFIX_CONTINUES)) ^ flip;
        items[i].prefix = prefix;
        any |= prefix;
        all &= prefix;
    }
    return any ^ all;
}

/* Like load_prefixes(), with the length shared with the longest item; complemented if greater. */
static uint64_t load_shared_lengths(struct level level, struct prefixed *items, size_t count)
{
    uint64_t flip = level.order->descending ? UINT64_MAX : 0, any = 0, all = UINT64_MAX;
    struct bytes longest = rest_of(&level, items[0].entry);
    for (size_t i = 1; i < count; i++) {
        struct bytes rest = rest_of(&level, items[i].entry);
        longest = rest.size > longest.size ? rest : longest;
    }
    for (size_t i = 0; i < count; i++) {
        struct bytes rest = rest_of(&level, items[i].entry);
        uint64_t shared = shared_length(rest.data, longest.data, rest.size);
        bool greater = shared < rest.size && rest.data[shared] > longest.data[shared];
        items[i].prefix = (greater ? ~shared : shared) ^ flip;
        any |= items[i].prefix;
        all &= items[i].prefix;
    }
    return any ^ all;
}

/* Moves on to what decides between items with one prefix. False if nothing does. */
static bool descend(struct level *level, struct prefixed *items, size_t count)
{
    uint64_t prefix = items[0].prefix;
    uint8_t length = level->order->descending ? ~prefix : prefix;
    if (length == PREFIX_CONTINUES) {
        level->depth += PREFIX_BYTES;
        return true;
    }
    if (level->in_value || !level->order->by_value) {
        for (size_t i = 1; level->mark_ties && i < count; i++)
            items[i].entry |= ENTRY_TIES;
        return false;
    }
    level->in_value = true;
    level->depth = 0;
    return true;
}

static void sort_group(struct level level, struct prefixed *items, struct prefixed *spare,
                       size_t count)
{
    for (bool by_shared = false; count > 1;) {
        uint64_t varying = (by_shared ? load_shared_lengths : load_prefixes)(level, items, count);
        if (!varying && !by_shared) {
            if (!descend(&level, items, count))
                return;
            skip_shared(&level, items, count);
            continue;
        }
        radix_sort(items, spare, count, varying);

        /* A tie of more than half is left for this loop, which keeps the recursion shallow. */
        struct level major_level = level;
        size_t major_begin = 0, major_count = 0;
        for (size_t begin = 0, end = 1; end < count; begin = end++) {
            while (end < count && items[end].prefix == items[begin].prefix)
                end++;
            struct level deeper = level;
            if (end - begin == 1)
                continue;
            if (by_shared)
                deeper.depth += MIN(items[begin].prefix, ~items[begin].prefix);
            else if (!descend(&deeper, items + begin, end - begin))
                continue;
            if (end - begin <= count / 2) {
                sort_group(deeper, items + begin, spare, end - begin);
            } else {
                major_level = deeper;
                major_begin = begin;
                major_count = end - begin;
            }
        }
        by_shared = !by_shared && major_count > count - count / 8;
        level = major_level;
        items += major_begin;
        count = major_count;
    }
}

/* For a caller's comparator. Stretches that are in order already cost one call for each record. */
static void merge_sort(const struct order *order, const struct records *parts, uint64_t *entries,
                       uint64_t *spare, size_t count)
{
    if (count < 2)
        return;
    size_t half = count / 2;
    merge_sort(order, parts, entries, spare, half);
    merge_sort(order, parts, entries + half, spare, count - half);
    if (order_compare_entries(order, parts, entries[half - 1], entries[half]) <= 0)
        return;
    memcpy(spare, entries, half * sizeof *entries);
    for (size_t left = 0, right = half, out = 0; left < half; out++) {
        bool right_wins =
            right < count && order_compare_entries(order, parts, entries[right], spare[left]) < 0;
        entries[out] = right_wins ? entries[right++] : spare[left++];
    }
}

/* Writes an entry for each record to every `stride`th word. Returns their number. */
static size_t list_entries(const struct records *parts, size_t part_count, uint64_t *words,
                           size_t stride)
{
    size_t count = 0;
    for (size_t part = 0; part < part_count; part++)
        for (uint32_t ordinal = 0, end = parts[part].count; ordinal < end; ordinal++)
            words[stride * count++] = entry_make(0, part, ordinal);
    return count;
}

/* Lists each sorted part's first and last record. A prefix that those share, all records share. */
static size_t list_ends(const struct records *parts, size_t part_count, struct prefixed *items)
{
    size_t count = 0;
    for (size_t part = 0; part < part_count; part++) {
        if (parts[part].count > 0)
            items[count++].entry = entry_make(0, part, 0);
        if (parts[part].count > 1)
            items[count++].entry = entry_make(0, part, parts[part].count - 1);
    }
    return count;
}

static uint64_t *sort_parts(const struct order *order, const struct records *parts,
                            size_t part_count, bool in_order, bool mark_ties, void *space)
{
    uint64_t *entries = space;
    if (in_order || order->compare) {
        size_t count = list_entries(parts, part_count, entries, 1);
        if (!in_order)
            merge_sort(order, parts, entries, entries + count, count);
        for (size_t i = 1; mark_ties && i < count; i++)
            if (order_compare_entries(order, parts, entries[i - 1], entries[i]) == 0)
                entries[i] |= ENTRY_TIES;
        return entries;
    }
    struct prefixed *items = space;
    size_t count = list_entries(parts, part_count, &items->entry, 2);
    struct level level = {order, parts, mark_ties, order->by_value, .end = items + count};
    for (size_t part = 0; part < part_count; part++)
        level.in_value &= !parts[part].key_at;
    if (part_count > 1)
        skip_shared(&level, items + count, list_ends(parts, part_count, items + count));
    else
        skip_shared(&level, items, count);
    sort_group(level, items, items + count, count);
    for (size_t i = 0; i < count; i++)
        entries[i] = items[i].entry;
    return entries;
}

uint64_t *key_sort(const struct order *order, const struct records *batch, bool mark_ties,
                   void *space)
{
    size_t at = 1;
    while (at < batch->count && order_compare(order, batch, at - 1, batch, at) <= 0)
        at++;
    return sort_parts(order, batch, 1, at >= batch->count, mark_ties, space);
}

uint64_t *key_merge(const struct order *order, const struct records *parts, size_t part_count,
                    bool mark_ties, void *space)
{
    const struct records *last = NULL;
    bool in_order = true;
    for (const struct records *part = parts; in_order && part < parts + part_count; part++) {
        if (!part->count)
            continue;
        in_order = !last || order_compare(order, last, last->count - 1, part, 0) <= 0;
        last = part;
    }
    return sort_parts(order, parts, part_count, in_order, mark_ties, space);
}
