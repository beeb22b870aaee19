/*
 * A batch is built slice by slice: find some records, encode their keys while they are in the
 * cache, note their offsets. Only then are they moved over any gap, so the part of the chunk that
 * is not yet in a batch is always as it was read, and a bad record can simply be met again.
 */
#include "key/record_cutter.h"

#include "format/scan.h"

/* From `ordinal` on, records start `lines` further down than their ordinals say. */
struct jump {
    uint32_t ordinal, lines;
};

void cutter_start(struct record_cutter *cutter, uint8_t *chunk, size_t size, uint64_t line)
{
    cutter->chunk = chunk;
    cutter->size = size;
    cutter->at = 0;
    cutter->line = line;
    cutter->dropped = NULL;
    cutter->count = cutter->jump_count = 0;
}

void cutter_free(struct record_cutter *cutter)
{
    region_free(&cutter->value_at);
    region_free(&cutter->key_at);
    region_free(&cutter->jumps);
    key_buffer_free(&cutter->keys);
    cutter->count = cutter->jump_count = 0;
}

uint64_t cutter_line(const struct record_cutter *cutter, uint32_t ordinal)
{
    const struct jump *jumps = (const struct jump *)cutter->jumps.data;
    uint32_t low = 0, high = cutter->jump_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (jumps[middle].ordinal <= ordinal)
            low = middle + 1;
        else
            high = middle;
    }
    return cutter->line + (uint64_t)ordinal * cutter->format->lines +
           (low ? jumps[low - 1].lines : 0);
}

static bool has_keys(const struct record_cutter *cutter)
{
    return cutter->key && key_spec_has_keys(cutter->key);
}

static size_t bytes_per_record(const struct record_cutter *cutter)
{
    return sizeof(uint32_t) * (1 + has_keys(cutter)) + cutter->extra_bytes;
}

static size_t used_bytes(const struct record_cutter *cutter)
{
    return cutter->count * bytes_per_record(cutter) + cutter->keys.used +
           cutter->jump_count * sizeof(struct jump);
}

static bool is_full(const struct record_cutter *cutter, size_t memory_bytes)
{
    return cutter->count && used_bytes(cutter) >= memory_bytes;
}

static faro_status reserve(struct record_cutter *cutter, struct region *region, size_t size)
{
    return size <= region->size ? FARO_OK : region_reserve(region, cutter->budget, size + size / 8);
}

/* Notes that the next record starts `lines` further down. */
static faro_status skip_lines(struct record_cutter *cutter, uint64_t lines)
{
    if (!cutter->count) {
        cutter->line += lines;
        return FARO_OK;
    }
    TRY(reserve(cutter, &cutter->jumps, (cutter->jump_count + 1) * sizeof(struct jump)));
    struct jump *next = (struct jump *)cutter->jumps.data + cutter->jump_count;
    if (cutter->jump_count && next[-1].ordinal == cutter->count) {
        next[-1].lines += lines;
    } else {
        *next = (struct jump){cutter->count, lines + (cutter->jump_count ? next[-1].lines : 0)};
        cutter->jump_count++;
    }
    return FARO_OK;
}

/* Takes as many as fit of `count` neighbouring records, whose offsets are `at`; at least one. */
static faro_status take_records(struct record_cutter *cutter, const uint32_t *at, uint32_t count,
                                size_t memory_bytes)
{
    size_t room = memory_bytes - used_bytes(cutter), each = bytes_per_record(cutter);
    count = MIN(count, (room + each - 1) / each);
    size_t table_bytes = ((size_t)cutter->count + count + 1) * sizeof(uint32_t);
    TRY(reserve(cutter, &cutter->value_at, table_bytes));
    faro_status status = FARO_OK;
    if (has_keys(cutter)) {
        TRY(reserve(cutter, &cutter->key_at, table_bytes));
        struct records records = {.values = cutter->chunk, .value_at = at, .count = count};
        status = key_encode(cutter->key, &records, each, room, &cutter->keys,
                            (uint32_t *)cutter->key_at.data + cutter->count + 1, &count);
    }
    uint32_t *value_at = (uint32_t *)cutter->value_at.data + cutter->count;
    uint32_t gap = cutter->count ? at[0] - value_at[0] : 0;
    memcpy(value_at, at, (count + 1) * sizeof *at);
    if (gap) {
        memmove(cutter->chunk + at[0] - gap, cutter->chunk + at[0], at[count] - at[0]);
        for (uint32_t i = 0; i <= count; i++)
            value_at[i] -= gap;
    }
    cutter->count += count;
    cutter->at = at[count];
    return status;
}

static bool is_over_limit(const struct record_cutter *cutter, size_t size)
{
    return cutter->record_limit_bytes && size > cutter->record_limit_bytes;
}

/* Passes on a failure that lies `lines` below the next record's first line. */
static faro_status fail_below(struct record_cutter *cutter, faro_status status, uint64_t lines)
{
    if (!cutter->count)
        cutter->line += lines;
    return status;
}

static void count_fault(struct record_cutter *cutter, enum row_fault fault, uint64_t line)
{
    if (!cutter->faults[fault].count++)
        cutter->faults[fault].line = line;
}

static enum row_fault fault_of(const struct record_cutter *cutter, const uint32_t *at,
                               unsigned suspicions)
{
    struct bytes record = {cutter->chunk + at[0], at[1] - at[0]};
    return cutter->checks ? row_check(cutter->checks, cutter->format, suspicions, record) : ROW_OK;
}

/* Takes the one record or blank line at `at`, with every check. */
static faro_status take_checked(struct record_cutter *cutter, const uint32_t *at,
                                unsigned suspicions, size_t memory_bytes)
{
    const struct format *format = cutter->format;
    struct bytes record = {cutter->chunk + at[0], at[1] - at[0]};
    bool varies = format->kind == FORMAT_CSV || format->kind == FORMAT_FASTA;
    uint64_t lines = varies ? scan_count(record, format->terminator) : format->lines;
    bool blank = format_is_blank(format, record);
    if (blank || (cutter->dropped && cutter->dropped[at[0] / 8] >> at[0] % 8 & 1)) {
        TRY(skip_lines(cutter, lines));
        if (blank)
            count_fault(cutter, ROW_BLANK, cutter_line(cutter, cutter->count) - 1);
        cutter->at = at[1];
        return FARO_OK;
    }
    if (lines > format->lines || format->kind == FORMAT_FASTA) {
        uint64_t below = 0;
        faro_status status = scan_check_record(format, record, &below);
        if (status != FARO_OK)
            return fail_below(cutter, status, below);
        /* Once the record is taken, noting its lines must not fail. */
        TRY(reserve(cutter, &cutter->jumps, (cutter->jump_count + 1) * sizeof(struct jump)));
    }
    if (is_over_limit(cutter, record.size)) {
        cutter->over_limit = !cutter->count;
        return fail(FARO_E_LIMIT, "a record of %s is over the limit of %s",
                    size_text(record.size).text, size_text(cutter->record_limit_bytes).text);
    }
    enum row_fault fault = fault_of(cutter, at, suspicions);
    if (fault == ROW_SHIFTED)
        return row_refuse_escapes();
    TRY(take_records(cutter, at, 1, memory_bytes));
    if (fault)
        count_fault(cutter, fault, cutter_line(cutter, cutter->count - 1));
    return lines > format->lines ? skip_lines(cutter, lines - 1) : FARO_OK;
}

/* The end of the chunk is not a whole record. */
static faro_status take_remainder(struct record_cutter *cutter)
{
    struct bytes rest = cutter_rest(cutter);
    if (cutter->verbatim) {
        cutter->size = cutter->at;
        return FARO_OK;
    }
    if (scan_is_padding(cutter->format, rest)) {
        cutter->at = cutter->size;
        return FARO_OK;
    }
    uint64_t below;
    faro_status status = scan_refuse_partial(cutter->format, rest, &below);
    return fail_below(cutter, status, below);
}

static bool needs_checks(const struct record_cutter *cutter, const struct scan_slice *slice)
{
    if (slice->irregular || cutter->dropped ||
        is_over_limit(cutter, slice->at[slice->count] - slice->at[0]))
        return true;
    if (slice->suspicions || (cutter->checks && cutter->checks->comments.count))
        for (uint32_t i = 0; i < slice->count; i++)
            if (fault_of(cutter, slice->at + i, slice->suspicions))
                return true;
    return false;
}

static faro_status take_slice(struct record_cutter *cutter, size_t memory_bytes)
{
    struct scan_slice slice;
    slice.at[0] = cutter->at;
    scan_slice(cutter->format, cutter->checks, (struct bytes){cutter->chunk, cutter->size}, &slice);
    if (!slice.count)
        return take_remainder(cutter);
    if (cutter->verbatim || !needs_checks(cutter, &slice))
        return take_records(cutter, slice.at, slice.count, memory_bytes);
    for (uint32_t i = 0; i < slice.count && !is_full(cutter, memory_bytes); i++)
        TRY(take_checked(cutter, slice.at + i, slice.suspicions, memory_bytes));
    return FARO_OK;
}

/* Regions are kept for the next batch, unless together they have outgrown the allowance. */
static void trim_regions(struct record_cutter *cutter, size_t memory_bytes)
{
    struct key_buffer *keys = &cutter->keys;
    size_t held = cutter->value_at.size + cutter->key_at.size + cutter->jumps.size +
                  keys->keys.size + keys->spare.size + cutter->count * cutter->extra_bytes;
    if (held <= memory_bytes + memory_bytes / 4 + 8 * PAGE_BYTES)
        return;
    size_t table_bytes = ((size_t)cutter->count + 1) * sizeof(uint32_t);
    region_shrink(&cutter->value_at, table_bytes);
    region_shrink(&cutter->key_at, table_bytes);
    region_shrink(&cutter->jumps, cutter->jump_count * sizeof(struct jump));
    region_shrink(&keys->keys, keys->used);
    region_free(&keys->spare);
}

faro_status cutter_next(struct record_cutter *cutter, size_t memory_bytes, struct records *batch)
{
    cutter->line = cutter_line(cutter, cutter->count);
    cutter->count = cutter->jump_count = 0;
    cutter->over_limit = false;
    cutter->keys.budget = cutter->budget;
    cutter->keys.used = 0;
    return cutter_extend(cutter, cutter->size, memory_bytes, batch);
}

faro_status cutter_extend(struct record_cutter *cutter, size_t size, size_t memory_bytes,
                          struct records *batch)
{
    static const uint32_t no_offsets[1];
    /* Ordinals must fit an entry, with room for the slice that fills the batch. */
    size_t record_bytes = sizeof(uint32_t) + cutter->extra_bytes;
    memory_bytes = CLAMP(memory_bytes, 1, MIN(BATCH_BYTES_MAX, RECORDS_MAX / 8 * 7 * record_bytes));
    cutter->size = size;
    faro_status status = FARO_OK;
    while (status == FARO_OK && cutter->at < cutter->size && !is_full(cutter, memory_bytes))
        status = take_slice(cutter, memory_bytes);
    *batch = (struct records){.values = cutter->chunk, .value_at = no_offsets};
    if (!cutter->count)
        return status;
    trim_regions(cutter, memory_bytes);
    batch->value_at = (const uint32_t *)cutter->value_at.data;
    batch->count = cutter->count;
    if (has_keys(cutter)) {
        batch->keys = cutter->keys.keys.data;
        batch->key_at = (const uint32_t *)cutter->key_at.data;
    }
    /* A bad record fails again in the next call, so the records before it are returned first. */
    return status == FARO_E_INPUT || status == FARO_E_LIMIT ? FARO_OK : status;
}
