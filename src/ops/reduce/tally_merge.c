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
#define HELD_BYTES_MAX (4 * MIB)

/* What a slice has of one group. */
struct group {
    struct bytes key;
    struct selection tallies;
    /* For each series. Its tallies end where the next one's begin. */
    size_t ends[1 + QUERY_COLUMNS_MAX];
    uint64_t counts[1 + QUERY_COLUMNS_MAX];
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

/* No group's key is a prefix of another's. */
static ALWAYS_INLINE bool is_of_group(struct bytes key, struct bytes group)
{
    if (UNLIKELY(group.size - 1 >= 16))
        return bytes_start_with(key, group);
    size_t word_size = MIN(group.size, 8), last = group.size - word_size;
    uint64_t difference = (load_le64(key.data) ^ load_le64(group.data)) |
                          (load_le64(key.data + last) ^ load_le64(group.data + last));
    return !(difference << (64 - 8 * word_size));
}

/* Cuts the first group off `rest`. */
static ALWAYS_INLINE void take_group(const struct query *query, struct selection *rest,
                                     struct group *group)
{
    struct selection all = *rest;
    struct bytes key = tally_group(selection_key(&all, 0));
    size_t at = 0;
    for (unsigned series = 0; series <= query->series_count; series++) {
        uint64_t count = 0;
        for (; at < all.count; at++) {
            struct bytes next = selection_key(&all, at);
            if (!is_of_group(next, key) || next.data[key.size] != series)
                break;
            count += series ? tally_count(selection_value(&all, at)) : 0;
        }
        group->ends[series] = at;
        group->counts[series] = count;
    }
    group->key = key;
    group->tallies = selection_range(&all, 0, at);
    *rest = selection_range(&all, at, all.count);
}

/* Likewise the last. */
static void take_last_group(const struct query *query, struct selection *rest, struct group *group)
{
    struct bytes key = tally_group(selection_key(rest, rest->count - 1));
    size_t begin = rest->count - 1;
    while (begin && is_of_group(selection_key(rest, begin - 1), key))
        begin--;
    struct selection last = selection_range(rest, begin, rest->count);
    take_group(query, &last, group);
    rest->count = begin;
}

static uint64_t total_of(const struct query *query, const struct group *group, unsigned series)
{
    bool distinct = query->series[series]->item == ITEM_DISTINCT;
    return distinct ? group->ends[series] - group->ends[series - 1] : group->counts[series];
}

static struct bytes partial_of(const struct group *group)
{
    return group->ends[0] ? selection_value(&group->tallies, 0) : (struct bytes){0};
}

static const uint8_t *value_of(const struct group *group, size_t tally)
{
    return selection_key(&group->tallies, tally).data + group->key.size + 1;
}

static ALWAYS_INLINE void find_quantile(const struct group *group,
                                        const struct aggregate *aggregate,
                                        struct quantile *quantile)
{
    size_t at = group->ends[aggregate->series - 1], end = group->ends[aggregate->series];
    uint64_t count = group->counts[aggregate->series];
    quantile_aim(quantile, aggregate->fraction, count);
    uint64_t rank = count == end - at ? quantile->rank : 0;
    for (at += rank; at < end && rank <= quantile->rank + 1; at++) {
        uint64_t next_rank = rank + tally_count(selection_value(&group->tallies, at));
        quantile_offer(quantile, value_of(group, at), rank, next_rank);
        rank = next_rank;
    }
}

static faro_status write_whole_groups(struct row_writer *rows, struct selection rest)
{
    const struct query *query = rows->query;
    const struct aggregate *first = query->aggregates, *end = first + query->aggregate_count;
    struct group group;
    struct state state;
    while (rest.count) {
        take_group(query, &rest, &group);
        if (query->state_bytes)
            state_unpack(query, &state, partial_of(&group));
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

static faro_status add_stretch(const struct group *group, unsigned series, size_t begin, size_t end,
                               struct record_buffer *digest)
{
    uint8_t key[STRETCH_KEY_BYTES + SLACK_BYTES] = {series}, size_bytes[TALLY_EXTRA_BYTES], *start;
    size_t trailer_size = tally_end_key(size_bytes, group->key.size) - size_bytes;
    uint64_t total = 0;
    TRY(value_room(digest, (end - begin) * DIGEST_TALLY_BYTES, &start));
    uint8_t *out = start;
    for (size_t at = begin; at < end; at++) {
        uint64_t count = tally_count(selection_value(&group->tallies, at));
        size_t size = selection_key(&group->tallies, at).size - group->key.size - 1 - trailer_size;
        out = varint_put(out, count);
        *out = size;
        memcpy(out + 1, value_of(group, at), QUANTILE_VALUE_BYTES);
        out += 1 + size;
        total += count;
    }
    digest->partial_bytes = out - start;
    store_le64(key + 1, total);
    return value_end(digest, (struct bytes){key, STRETCH_KEY_BYTES});
}

static faro_status add_digest(const struct query *query, const struct group *group,
                              struct record_buffer *digest)
{
    for (unsigned series = 1; series <= query->series_count; series++) {
        size_t at = group->ends[series - 1], end = group->ends[series];
        for (; query->series[series]->item == ITEM_QUANTILE && at < end; at += STRETCH_TALLIES)
            TRY(add_stretch(group, series, at, MIN(at + STRETCH_TALLIES, end), digest));
    }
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
            quantile_aim(state_item(state, aggregate), aggregate->fraction, total);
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
static faro_status add_edge(struct tally_merge *merge, const struct group *group,
                            struct records digest, struct sink_writer *writer)
{
    struct records head = record_buffer_records(&merge->head);
    if (!head.count || !bytes_equal(records_key(&head, 0), group->key)) {
        TRY(tally_merge_finish(merge, writer));
        TRY(record_buffer_append(&merge->head, group->key, partial_of(group)));
    }
    for (unsigned series = 1; series <= merge->query->series_count; series++)
        merge->totals[series] += total_of(merge->query, group, series);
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
    struct selection rest = slice->records;
    struct group first, last;

    record_buffer_clear(digests);
    take_group(query, &rest, &first);
    TRY(add_digest(query, &first, digests));
    uint32_t first_count = digests->count;
    bool has_two = rest.count;
    if (has_two) {
        take_last_group(query, &rest, &last);
        TRY(add_digest(query, &last, digests));
    }

    struct records both = record_buffer_records(digests);
    TRY(turn_wait(&merge->turn, writer->worker, slice->ticket));
    TRY(add_edge(merge, &first, records_range(&both, 0, first_count), writer));
    if (has_two)
        TRY(add_edge(merge, &last, records_range(&both, first_count, both.count), writer));
    turn_pass(&merge->turn, slice->ticket + 1);

    struct row_writer rows = rows_for(query, writer);
    return write_whole_groups(&rows, rest);
}
