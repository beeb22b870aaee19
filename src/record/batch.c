/*
 * A batch is built slice by slice: find some records, encode their keys while they are in the
 * cache, note their offsets. Only then are they moved over any gap, so the part of the chunk that
 * is not yet in a batch is always as it was read, and a bad record can simply be met again.
 */
#include "record/batch.h"

#include "record/scan_kernel.h"

/* Offsets are 32 bits wide, and the record that closes a batch may bring a long key. */
#define BATCH_BYTES_MAX GIB

/* From `ordinal` on, records start `lines` further down than their ordinals say. */
struct jump {
    uint32_t ordinal, lines;
};

void batcher_start(struct batcher *batcher, uint8_t *chunk, size_t size, uint64_t line)
{
    batcher->chunk = chunk;
    batcher->size = size;
    batcher->at = 0;
    batcher->line = line;
    batcher->dropped = NULL;
    batcher->count = batcher->jump_count = 0;
}

void batcher_free(struct batcher *batcher)
{
    region_free(&batcher->value_at);
    region_free(&batcher->key_at);
    region_free(&batcher->jumps);
    key_buffer_free(&batcher->keys);
    batcher->count = batcher->jump_count = 0;
}

uint64_t batcher_line(const struct batcher *batcher, uint32_t ordinal)
{
    const struct jump *jumps = (const struct jump *)batcher->jumps.data;
    uint32_t low = 0, high = batcher->jump_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (jumps[middle].ordinal <= ordinal)
            low = middle + 1;
        else
            high = middle;
    }
    return batcher->line + (uint64_t)ordinal * batcher->format->lines +
           (low ? jumps[low - 1].lines : 0);
}

static bool has_keys(const struct batcher *batcher)
{
    return batcher->key && key_spec_has_keys(batcher->key);
}

static size_t bytes_per_record(const struct batcher *batcher)
{
    return sizeof(uint32_t) * (1 + has_keys(batcher)) + batcher->extra_bytes;
}

static size_t used_bytes(const struct batcher *batcher)
{
    return batcher->count * bytes_per_record(batcher) + batcher->keys.used +
           batcher->jump_count * sizeof(struct jump);
}

static bool is_full(const struct batcher *batcher, size_t memory_bytes)
{
    return batcher->count && used_bytes(batcher) >= memory_bytes;
}

static faro_status reserve(struct batcher *batcher, struct region *region, size_t size)
{
    return size <= region->size ? FARO_OK
                                : region_reserve(region, batcher->budget, size + size / 8);
}

/* Notes that the next record starts `lines` further down. */
static faro_status skip_lines(struct batcher *batcher, uint64_t lines)
{
    if (!batcher->count) {
        batcher->line += lines;
        return FARO_OK;
    }
    TRY(reserve(batcher, &batcher->jumps, (batcher->jump_count + 1) * sizeof(struct jump)));
    struct jump *next = (struct jump *)batcher->jumps.data + batcher->jump_count;
    if (batcher->jump_count && next[-1].ordinal == batcher->count) {
        next[-1].lines += lines;
    } else {
        *next = (struct jump){batcher->count, lines + (batcher->jump_count ? next[-1].lines : 0)};
        batcher->jump_count++;
    }
    return FARO_OK;
}

/* Takes as many as fit of `count` neighbouring records, whose offsets are `at`; at least one. */
static faro_status take_records(struct batcher *batcher, const uint32_t *at, uint32_t count,
                                size_t memory_bytes)
{
    size_t room = memory_bytes - used_bytes(batcher), each = bytes_per_record(batcher);
    count = MIN(count, (room + each - 1) / each);
    size_t table_bytes = ((size_t)batcher->count + count + 1) * sizeof(uint32_t);
    TRY(reserve(batcher, &batcher->value_at, table_bytes));
    faro_status status = FARO_OK;
    if (has_keys(batcher)) {
        TRY(reserve(batcher, &batcher->key_at, table_bytes));
        struct records records = {.values = batcher->chunk, .value_at = at, .count = count};
        status = key_encode(batcher->key, &records, each, room, &batcher->keys,
                            (uint32_t *)batcher->key_at.data + batcher->count + 1, &count);
    }
    uint32_t *value_at = (uint32_t *)batcher->value_at.data + batcher->count;
    uint32_t gap = batcher->count ? at[0] - value_at[0] : 0;
    memcpy(value_at, at, (count + 1) * sizeof *at);
    if (gap) {
        memmove(batcher->chunk + at[0] - gap, batcher->chunk + at[0], at[count] - at[0]);
        for (uint32_t i = 0; i <= count; i++)
            value_at[i] -= gap;
    }
    batcher->count += count;
    batcher->at = at[count];
    return status;
}

static bool is_over_limit(const struct batcher *batcher, size_t size)
{
    return batcher->record_limit_bytes && size > batcher->record_limit_bytes;
}

/* Passes on a failure that lies `lines` below the next record's first line. */
static faro_status fail_below(struct batcher *batcher, faro_status status, uint64_t lines)
{
    if (!batcher->count)
        batcher->line += lines;
    return status;
}

static void count_fault(struct batcher *batcher, enum row_fault fault, uint64_t line)
{
    if (!batcher->faults[fault].count++)
        batcher->faults[fault].line = line;
}

static enum row_fault fault_of(const struct batcher *batcher, const uint32_t *at, unsigned doubts)
{
    struct bytes record = {batcher->chunk + at[0], at[1] - at[0]};
    return batcher->checks ? row_check(batcher->checks, batcher->format, doubts, record)
                           : ROW_SOUND;
}

/* Takes the one record or blank line at `at`, with every check. */
static faro_status take_carefully(struct batcher *batcher, const uint32_t *at, unsigned doubts,
                                  size_t memory_bytes)
{
    const struct format *format = batcher->format;
    struct bytes record = {batcher->chunk + at[0], at[1] - at[0]};
    bool varies = format->kind == FORMAT_CSV || format->kind == FORMAT_FASTA;
    uint64_t lines = varies ? scan_count(record, format->terminator) : format->lines;
    bool blank = format_is_blank(format, record);
    if (blank || (batcher->dropped && batcher->dropped[at[0] / 8] >> at[0] % 8 & 1)) {
        TRY(skip_lines(batcher, lines));
        if (blank)
            count_fault(batcher, ROW_BLANK, batcher_line(batcher, batcher->count) - 1);
        batcher->at = at[1];
        return FARO_OK;
    }
    if (lines > format->lines || format->kind == FORMAT_FASTA) {
        uint64_t below = 0;
        faro_status status = scan_check_record(format, record, &below);
        if (status != FARO_OK)
            return fail_below(batcher, status, below);
        /* Once the record is taken, noting its lines must not fail. */
        TRY(reserve(batcher, &batcher->jumps, (batcher->jump_count + 1) * sizeof(struct jump)));
    }
    if (is_over_limit(batcher, record.size)) {
        batcher->over_limit = !batcher->count;
        return fail(FARO_E_LIMIT, "a record of %s is over the limit of %s",
                    size_text(record.size).text, size_text(batcher->record_limit_bytes).text);
    }
    enum row_fault fault = fault_of(batcher, at, doubts);
    if (fault == ROW_SHIFTED)
        return row_refuse_escapes();
    TRY(take_records(batcher, at, 1, memory_bytes));
    if (fault)
        count_fault(batcher, fault, batcher_line(batcher, batcher->count - 1));
    return lines > format->lines ? skip_lines(batcher, lines - 1) : FARO_OK;
}

/* The end of the chunk is not a whole record. */
static faro_status take_remainder(struct batcher *batcher)
{
    struct bytes rest = batcher_rest(batcher);
    if (scan_is_padding(batcher->format, rest)) {
        batcher->at = batcher->size;
        return FARO_OK;
    }
    uint64_t below;
    faro_status status = scan_refuse_partial(batcher->format, rest, &below);
    return fail_below(batcher, status, below);
}

static bool needs_care(const struct batcher *batcher, const struct slice *slice)
{
    if (slice->irregular || batcher->dropped ||
        is_over_limit(batcher, slice->at[slice->count] - slice->at[0]))
        return true;
    if (slice->doubts || (batcher->checks && batcher->checks->comments.count))
        for (uint32_t i = 0; i < slice->count; i++)
            if (fault_of(batcher, slice->at + i, slice->doubts))
                return true;
    return false;
}

static faro_status take_slice(struct batcher *batcher, size_t memory_bytes)
{
    struct slice slice;
    slice.at[0] = batcher->at;
    scan_slice(batcher->format, batcher->checks, (struct bytes){batcher->chunk, batcher->size},
               &slice);
    if (!slice.count)
        return take_remainder(batcher);
    if (!needs_care(batcher, &slice))
        return take_records(batcher, slice.at, slice.count, memory_bytes);
    for (uint32_t i = 0; i < slice.count && !is_full(batcher, memory_bytes); i++)
        TRY(take_carefully(batcher, slice.at + i, slice.doubts, memory_bytes));
    return FARO_OK;
}

/* Regions are kept for the next batch, unless together they have outgrown the allowance. */
static void trim_regions(struct batcher *batcher, size_t memory_bytes)
{
    struct key_buffer *keys = &batcher->keys;
    size_t held = batcher->value_at.size + batcher->key_at.size + batcher->jumps.size +
                  keys->keys.size + keys->spare.size + batcher->count * batcher->extra_bytes;
    if (held <= memory_bytes + memory_bytes / 4 + 8 * PAGE_BYTES)
        return;
    size_t table_bytes = ((size_t)batcher->count + 1) * sizeof(uint32_t);
    region_shrink(&batcher->value_at, table_bytes);
    region_shrink(&batcher->key_at, table_bytes);
    region_shrink(&batcher->jumps, batcher->jump_count * sizeof(struct jump));
    region_shrink(&keys->keys, keys->used);
    region_free(&keys->spare);
}

faro_status batcher_next(struct batcher *batcher, size_t memory_bytes, struct records *batch)
{
    static const uint32_t no_offsets[1];
    _Static_assert(BATCH_BYTES_MAX / sizeof(uint32_t) <= RECORDS_MAX, "ordinals fit an entry");
    memory_bytes = CLAMP(memory_bytes, 1, BATCH_BYTES_MAX);
    batcher->line = batcher_line(batcher, batcher->count);
    batcher->count = batcher->jump_count = 0;
    batcher->over_limit = false;
    batcher->keys.budget = batcher->budget;
    batcher->keys.used = 0;

    faro_status status = FARO_OK;
    while (status == FARO_OK && batcher->at < batcher->size && !is_full(batcher, memory_bytes))
        status = take_slice(batcher, memory_bytes);
    *batch = (struct records){.values = batcher->chunk, .value_at = no_offsets};
    if (!batcher->count)
        return status;
    trim_regions(batcher, memory_bytes);
    batch->value_at = (const uint32_t *)batcher->value_at.data;
    batch->count = batcher->count;
    if (has_keys(batcher)) {
        batch->keys = batcher->keys.keys.data;
        batch->key_at = (const uint32_t *)batcher->key_at.data;
    }
    /* Only a bad record is sure to be met again. */
    return status == FARO_E_INPUT || status == FARO_E_LIMIT ? FARO_OK : status;
}
