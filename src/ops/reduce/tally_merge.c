/*
 * A digest holds only the series of quantiles. Each record is a stretch of one series:
 *
 *     key      | series:8 | the count of its values:64 |
 *     value    | for each tally: varint: its count | size:8 | the value |
 */
#include "ops/reduce/tally_merge.h"

#include "ops/reduce/aggregates.h"
#include "ops/reduce/row_writer.h"
#include "ops/reduce/tally.h"

/* A stretch is well within the smallest block. */
#define STRETCH_TALLIES 128
#define STRETCH_KEY_BYTES (1 + sizeof(uint64_t))
#define DIGEST_TALLY_BYTES (VARINT_BYTES_MAX + 1 + QUANTILE_VALUE_BYTES)
#define PREFETCH_DISTANCE 24 /* in tallies */
/* About this many are parsed at a time, so they are still in the cache when rows are made. */
#define WINDOW_TALLIES 2048
#define HELD_BYTES_MAX (4 * MIB)

/* One of a slice's records, parsed. */
struct tally_view {
    const uint8_t *value;
    uint64_t count;
    uint32_t group_size;
    uint8_t value_size; /* of a quantile's */
    uint8_t series;
    bool opens_group;
};
_Static_assert(sizeof(uint64_t) + sizeof(struct tally_view) <= KEY_SORT_BYTES,
               "a view and an entry fit in a record's sort space");

/* What a slice has of one group. */
struct slice_group {
    struct bytes key, partial;
    /* For each series. Its tallies begin where those of the one before end. */
    const struct tally_view *ends[1 + QUERY_COLUMNS_MAX];
    uint64_t counts[1 + QUERY_COLUMNS_MAX];
};

/* A slice's first or last group. */
struct edge_group {
    struct bytes key, partial;
    uint64_t totals[1 + QUERY_COLUMNS_MAX];
    uint32_t digest_begin, digest_end;
};

/* A range of a slice's records, parsed. `at` is the next one to use. */
struct tally_window {
    struct selection records;
    const struct tally_view *first, *at, *end;
};

void tally_merge_open(struct tally_merge *merge, const struct query *query, size_t memory_bytes)
{
    struct budget *budget = query->input->job->budget;
    *merge = (struct tally_merge){query, MIN(memory_bytes / 32, HELD_BYTES_MAX),
                                  .head.budget = budget, .digest.budget = budget};
}

void tally_merge_close(struct tally_merge *merge)
{
    spill_free(merge->query->input->job, &merge->spilled);
    record_buffer_free(&merge->head);
    record_buffer_free(&merge->digest);
}

static ALWAYS_INLINE bool keys_differ(struct bytes a, struct bytes b)
{
    if (UNLIKELY(a.size - 1 >= 16))
        return !bytes_equal(a, b);
    size_t word_size = MIN(a.size, 8), last = MIN(a.size, b.size) - MIN(word_size, b.size);
    uint64_t difference = (load_le64(a.data) ^ load_le64(b.data)) |
                          (load_le64(a.data + last) ^ load_le64(b.data + last));
    return (difference << (64 - 8 * word_size) | (a.size ^ b.size)) != 0;
}

/* Where the group of record `index` begins or, with `after`, where it ends. */
static size_t find_group_edge(const struct selection *all, size_t index, bool after)
{
    struct bytes group = tally_group(selection_key(all, index));
    size_t low = after ? index : 0, high = after ? all->count : index;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (keys_differ(tally_group(selection_key(all, middle)), group) == after)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static ALWAYS_INLINE void prefetch_key(const struct selection *all, size_t index)
{
    if (index >= all->count)
        return;
    const uint8_t *key = selection_key(all, index).data;
    __builtin_prefetch(key);
    __builtin_prefetch(key + 32);
}

/*
 * Uses the space that the slice was sorted in, after the entries, until the next call. The loop has
 * no branch that depends on the groups, so its cache misses overlap.
 */
static struct tally_window parse_tallies(const struct slice *slice, size_t begin, size_t end)
{
    const struct selection records = selection_range(&slice->records, begin, end);
    struct tally_view *tallies =
        (struct tally_view *)(slice->space.data + slice->records.count * sizeof(uint64_t));
    struct bytes before = tally_group(selection_key(&records, 0));
    for (size_t i = 0; i < records.count; i++) {
        struct bytes key = selection_key(&records, i), group = tally_group(key);
        struct tally_view *tally = &tallies[i];
        prefetch_key(&records, i + PREFETCH_DISTANCE);
        tally->value = key.data + group.size + 1;
        tally->series = key.data[group.size];
        tally->count = tally->series ? tally_count(selection_value(&records, i)) : 0;
        tally->group_size = group.size;
        tally->value_size = key.size - group.size - tally_extra_bytes(group.size);
        tally->opens_group = keys_differ(group, before);
        before = group;
    }
    return (struct tally_window){records, tallies, tallies, tallies + records.count};
}

static ALWAYS_INLINE void take_group(const struct query *query, struct tally_window *window,
                                     struct slice_group *group)
{
    const struct tally_view *first = window->at, *at = first;
    group->key = (struct bytes){first->value - 1 - first->group_size, first->group_size};
    group->partial = (struct bytes){0};
    if (!first->series)
        group->partial = selection_value(&window->records, at++ - window->first);
    group->ends[0] = at;
    for (unsigned series = 1; series <= query->series_count; series++) {
        uint64_t count = 0;
        for (; at < window->end && at->series == series && (at == first || !at->opens_group); at++)
            count += at->count;
        group->ends[series] = at;
        group->counts[series] = count;
    }
    window->at = at;
}

static uint64_t total_of(const struct query *query, const struct slice_group *group,
                         unsigned series)
{
    uint64_t distinct = group->ends[series] - group->ends[series - 1];
    return query->series[series]->item == ITEM_DISTINCT ? distinct : group->counts[series];
}

static ALWAYS_INLINE void find_quantile(const struct slice_group *group,
                                        const struct aggregate *aggregate,
                                        struct quantile *quantile)
{
    const struct tally_view *at = group->ends[aggregate->series - 1],
                            *end = group->ends[aggregate->series];
    uint64_t count = group->counts[aggregate->series];
    quantile_locate(quantile, aggregate->fraction, count);
    if (count && count == (uint64_t)(end - at)) { /* no value repeats */
        at += quantile->rank;
        memcpy(quantile->low, at->value, QUANTILE_VALUE_BYTES);
        memcpy(quantile->high, at[at + 1 < end].value, QUANTILE_VALUE_BYTES);
        return;
    }
    for (uint64_t rank = 0; at < end && rank <= quantile->rank + 1; rank += at++->count)
        quantile_offer(quantile, at->value, rank, rank + at->count);
}

static faro_status write_whole_groups(struct row_writer *rows, struct tally_window window)
{
    const struct query *query = rows->query;
    const struct aggregate *first = query->aggregates, *end = first + query->aggregate_count;
    struct slice_group group;
    struct state state;
    while (window.at < window.end) {
        take_group(query, &window, &group);
        if (query->state_bytes)
            state_unpack(query, &state, group.partial);
        for (const struct aggregate *aggregate = first; aggregate < end; aggregate++) {
            void *item = state_item(&state, aggregate);
            if (aggregate->item == ITEM_QUANTILE)
                find_quantile(&group, aggregate, item);
            else if (aggregate->item == ITEM_DISTINCT)
                *(uint64_t *)item = total_of(query, &group, aggregate->series);
        }
        TRY(rows_write_group(rows, group.key, &state));
    }
    return FARO_OK;
}

static faro_status add_stretch(const struct tally_view *tallies, size_t count,
                               struct record_buffer *digest)
{
    uint8_t key[STRETCH_KEY_BYTES + SLACK_BYTES] = {tallies->series}, *start;
    uint64_t total = 0;
    TRY(value_room(digest, count * DIGEST_TALLY_BYTES, &start));
    uint8_t *out = start;
    for (const struct tally_view *tally = tallies; tally < tallies + count; tally++) {
        out = varint_put(out, tally->count);
        *out = tally->value_size;
        memcpy(out + 1, tally->value, QUANTILE_VALUE_BYTES);
        out += 1 + tally->value_size;
        total += tally->count;
    }
    digest->partial_bytes = out - start;
    store_le64(key + 1, total);
    return value_end(digest, (struct bytes){key, STRETCH_KEY_BYTES});
}

/* Describes the one group from `begin` up to `end`, and adds its digest to `digests`. */
static faro_status make_edge(const struct query *query, const struct slice *slice, size_t begin,
                             size_t end, struct record_buffer *digests, struct edge_group *edge)
{
    struct tally_window window = parse_tallies(slice, begin, end);
    struct slice_group group;
    take_group(query, &window, &group);
    *edge = (struct edge_group){group.key, group.partial, .digest_begin = digests->count};
    for (unsigned series = 1; series <= query->series_count; series++) {
        const struct tally_view *tallies = group.ends[series - 1];
        size_t count =
            query->series[series]->item == ITEM_QUANTILE ? group.ends[series] - tallies : 0;
        for (size_t at = 0; at < count; at += STRETCH_TALLIES)
            TRY(add_stretch(tallies + at, MIN(count - at, STRETCH_TALLIES), digests));
        edge->totals[series] = total_of(query, &group, series);
    }
    edge->digest_end = digests->count;
    return FARO_OK;
}

/* `rank` is that of its first value. */
static void offer_stretch(struct quantile *quantile, struct bytes stretch, uint64_t rank)
{
    for (const uint8_t *at = stretch.data; at < stretch.data + stretch.size; at += 1 + *at) {
        uint64_t next_rank = rank + varint_take(&at);
        quantile_offer(quantile, at + 1, rank, next_rank);
        rank = next_rank;
    }
}

/* `passed` counts each series' values so far. */
static void offer_digest(const struct query *query, const struct records *digest, uint64_t *passed,
                         struct state *state)
{
    const struct aggregate *first = query->aggregates, *end = first + query->aggregate_count;
    for (uint32_t i = 0; i < digest->count; i++) {
        const uint8_t *key = records_key(digest, i).data;
        uint64_t rank = passed[*key], next_rank = passed[*key] += load_le64(key + 1);
        for (const struct aggregate *aggregate = first; aggregate < end; aggregate++) {
            struct quantile *quantile = state_item(state, aggregate);
            if (aggregate->series == *key && quantile_needs(quantile, rank, next_rank))
                offer_stretch(quantile, records_value(digest, i), rank);
        }
    }
}

static faro_status find_open_items(struct tally_merge *merge, struct worker *worker,
                                   struct state *state)
{
    const struct query *query = merge->query;
    uint64_t passed[1 + QUERY_COLUMNS_MAX] = {0};
    struct records digest;
    for (size_t i = 0; i < query->aggregate_count; i++) {
        const struct aggregate *aggregate = &query->aggregates[i];
        uint64_t total = merge->totals[aggregate->series];
        if (aggregate->item == ITEM_QUANTILE)
            quantile_locate(state_item(state, aggregate), aggregate->fraction, total);
        else if (aggregate->item == ITEM_DISTINCT)
            *(uint64_t *)state_item(state, aggregate) = total;
    }
    while (!spill_has_ended(&merge->spilled)) {
        TRY(worker_check(worker) ?: spill_read(worker, &merge->spilled, &worker->space, &digest));
        offer_digest(query, &digest, passed, state);
    }
    digest = record_buffer_records(&merge->digest);
    offer_digest(query, &digest, passed, state);
    return FARO_OK;
}

faro_status tally_merge_finish(struct tally_merge *merge, struct sink_writer *writer)
{
    struct records head = record_buffer_records(&merge->head);
    struct row_writer rows = rows_for(merge->query, writer);
    struct state state;
    if (!head.count)
        return FARO_OK;
    state_unpack(merge->query, &state, records_value(&head, 0));
    TRY(find_open_items(merge, writer->worker, &state));
    TRY(rows_write_group(&rows, records_key(&head, 0), &state));

    spill_free(writer->worker->job, &merge->spilled);
    merge->spilled = (struct spill){0};
    memset(merge->totals, 0, sizeof merge->totals);
    record_buffer_clear(&merge->digest);
    if (records_bytes(&head) > OVERSIZE_BYTES)
        record_buffer_free(&merge->head);
    record_buffer_clear(&merge->head);
    return FARO_OK;
}

/* Adds to the open group, or finishes that and opens this one. */
static faro_status add_edge(struct tally_merge *merge, const struct edge_group *edge,
                            const struct record_buffer *digests, struct sink_writer *writer)
{
    struct records head = record_buffer_records(&merge->head), all = record_buffer_records(digests);
    struct records digest = records_range(&all, edge->digest_begin, edge->digest_end);
    if (!head.count || !bytes_equal(records_key(&head, 0), edge->key)) {
        TRY(tally_merge_finish(merge, writer));
        TRY(record_buffer_append(&merge->head, edge->key, edge->partial));
    }
    for (unsigned series = 1; series <= merge->query->series_count; series++)
        merge->totals[series] += edge->totals[series];
    TRY(record_buffer_append_all(&merge->digest, &digest));
    if (record_buffer_bytes(&merge->digest, 0) <= merge->held_bytes)
        return FARO_OK;
    digest = record_buffer_records(&merge->digest);
    TRY(spill_append(writer->worker, &merge->spilled,
                     &(struct selection){&digest, NULL, digest.count}));
    record_buffer_clear(&merge->digest);
    return spill_flush(writer->worker); /* another worker may be the one to read it */
}

faro_status tally_merge_add_slice(void *context, const struct slice *slice,
                                  struct sink_writer *writer)
{
    struct tally_merge *merge = context;
    const struct query *query = merge->query;
    struct record_buffer *digests = &writer->worker->rows;
    const struct selection *all = &slice->records;
    size_t begin = find_group_edge(all, 0, true), end = find_group_edge(all, all->count - 1, false);
    bool has_two = end > 0;
    struct edge_group first, last;

    record_buffer_clear(digests);
    TRY(make_edge(query, slice, 0, begin, digests, &first));
    if (has_two)
        TRY(make_edge(query, slice, end, all->count, digests, &last));
    TRY(turn_wait(&merge->turn, writer->worker, slice->ticket));
    TRY(add_edge(merge, &first, digests, writer));
    if (has_two)
        TRY(add_edge(merge, &last, digests, writer));
    turn_pass(&merge->turn, slice->ticket + 1);

    struct row_writer rows = rows_for(query, writer);
    for (size_t next; begin < end; begin = next) {
        next = find_group_edge(all, MIN(begin + WINDOW_TALLIES, end) - 1, true);
        TRY(write_whole_groups(&rows, parse_tallies(slice, begin, next)));
    }
    return FARO_OK;
}
