/* Builds, probes and sweeps tables. */
#include "ops/join/probe.h"

#include "ops/join/row_reader.h"

faro_status probe_build(const struct join *join, struct worker *worker,
                        struct spilled_rows *spilled, uint64_t salt, uint8_t *memory,
                        struct join_table *table)
{
    struct row_source source = {.spill = &spilled->spill};
    struct row_reader reader;
    struct records rows;

    join_table_init(table, memory, spilled->spill.record_count, spilled->row_bytes);
    faro_status status = row_reader_open(&reader, join, &source, worker, 0);
    while (status == FARO_OK && (status = row_reader_next(&reader, &rows)) == FARO_OK && rows.count)
        join_table_add(table, &rows, salt);
    row_reader_close(&reader);
    return status;
}

static ALWAYS_INLINE faro_status emit_matches(struct emitter *emitter, enum join_side side,
                                              const struct join_table *table, uint32_t offset,
                                              struct bytes fragment)
{
    while (offset) {
        struct table_row row = table_row(table, offset);
        TRY(side == SIDE_LEFT ? emit_pair(emitter, row.key, fragment, row.value)
                              : emit_pair(emitter, row.key, row.value, fragment));
        offset = row.link;
    }
    return FARO_OK;
}

/* These two take the burst of lookups that begins at `first`, if there is one before `count`. */
static ALWAYS_INLINE void prefetch_buckets(struct table_probe *probes, size_t first, size_t count)
{
    size_t end = MIN(first + PREFETCH_BURST, count);

    for (size_t i = first; i < end; i++)
        probes[i].slot = home_slot(probes[i].table, probes[i].hash);
    for (size_t i = first; i < end; i++) {
        __builtin_prefetch(probes[i].slot);
        __builtin_prefetch(probes[i].slot + BUCKET_SLOTS);
    }
}

static ALWAYS_INLINE void prefetch_rows(struct table_probe *probes, size_t first, size_t count)
{
    const uint8_t *fronts[PREFETCH_BURST], *backs[PREFETCH_BURST];
    size_t found = 0;

    for (size_t i = first; i < MIN(first + PREFETCH_BURST, count); i++, found++) {
        const struct join_table *table = probes[i].table;
        probes[i].slot = first_candidate(table, probes[i].slot, probes[i].hash);
        fronts[found] = table->rows + table_first(table, probes[i].slot);
        backs[found] = fronts[found] + table->prefetch_bytes;
    }
    for (size_t i = 0; i < found; i++) {
        __builtin_prefetch(fronts[i]);
        __builtin_prefetch(backs[i]);
    }
}

/* While one burst of keys is joined, prefetch the next one's rows and the buckets after that. */
faro_status probe_rows(struct emitter *emitter, enum join_side side, const struct records *rows,
                       struct table_probe *probes, size_t count)
{
    const struct join *join = emitter->join;
    const bool marks = probe_needs_sweep(join, other_side(side)), pairs = join->pairs;
    const bool alone[2] = {join->alone[side][false], join->alone[side][true]};
    const struct records local = *rows; /* which the stores of bytes cannot alias */

    prefetch_buckets(probes, 0, count);
    prefetch_buckets(probes, PREFETCH_BURST, count);
    prefetch_rows(probes, 0, count);
    for (size_t i = 0; i < count; i++) {
        if (i % PREFETCH_BURST == 0) {
            prefetch_buckets(probes, i + 2 * PREFETCH_BURST, count);
            prefetch_rows(probes, i + PREFETCH_BURST, count);
        }
        const struct join_table *table = probes[i].table;
        struct bytes key = records_key(&local, probes[i].ordinal);
        struct bytes fragment = records_value(&local, probes[i].ordinal);
        _Atomic uint32_t *slot = seek_key(table, probes[i].slot, probes[i].hash, key);
        uint32_t first = table_first(table, slot);
        if (first && marks)
            slot_mark_matched(slot);
        if (first && pairs)
            TRY(emit_matches(emitter, side, table, first, fragment));
        else if (alone[first != 0])
            TRY(emit_alone(emitter, side, key, fragment));
    }
    return FARO_OK;
}

faro_status probe_sweep(struct emitter *emitter, enum join_side side,
                        const struct join_table *table)
{
    const bool *alone = emitter->join->alone[side];

    for (uint32_t i = 0; i < table->slot_count; i++) {
        uint32_t ahead = MIN(i + 4 * PREFETCH_BURST, table->slot_count - 1);
        __builtin_prefetch(table->rows + table_first(table, &table->slots[ahead]));
        if (!alone[slot_is_matched(&table->slots[i])])
            continue;
        for (uint32_t offset = table_first(table, &table->slots[i]); offset;) {
            struct table_row row = table_row(table, offset);
            TRY(emit_alone(emitter, side, row.key, row.value));
            offset = row.link;
        }
    }
    return FARO_OK;
}

static faro_status probe_table(struct emitter *emitter, enum join_side side,
                               const struct records *rows, const struct join_table *table,
                               uint64_t salt)
{
    struct table_probe probes[PROBE_GROUP];

    for (uint32_t first = 0; first < rows->count; first += PROBE_GROUP) {
        uint32_t count = MIN(rows->count - first, PROBE_GROUP);
        for (uint32_t i = 0; i < count; i++)
            probes[i] = (struct table_probe){table, join_hash(records_key(rows, first + i), salt),
                                             first + i, NULL};
        TRY(probe_rows(emitter, side, rows, probes, count));
    }
    return FARO_OK;
}

faro_status probe_spilled(struct emitter *emitter, struct spilled_rows *spilled[2],
                          enum join_side build, uint64_t salt, struct region *memory)
{
    const struct join *join = emitter->join;
    struct row_source source = {.side = other_side(build),
                                .spill = &spilled[other_side(build)]->spill};
    struct join_table table;
    struct row_reader reader;
    struct records rows;

    TRY(region_reserve(memory, join->job->budget, spilled_rows_table_bytes(spilled[build])));
    TRY(probe_build(join, emitter->worker, spilled[build], salt, memory->data, &table));

    faro_status status = row_reader_open(&reader, join, &source, emitter->worker, 0);
    while (status == FARO_OK && (status = row_reader_next(&reader, &rows)) == FARO_OK && rows.count)
        status = probe_table(emitter, source.side, &rows, &table, salt);
    row_reader_close(&reader);
    TRY(status);
    return probe_needs_sweep(join, build) ? probe_sweep(emitter, build, &table) : FARO_OK;
}
