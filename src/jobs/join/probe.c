/* Builds, probes and sweeps tables. */
#include "jobs/join/probe.h"

#include "jobs/join/source.h"

faro_status probe_build(const struct join *join, struct worker *worker, struct pile *pile,
                        uint64_t salt, uint8_t *memory, struct join_table *table)
{
    struct source source = {.spill = &pile->spill};
    struct tap tap;
    struct records rows;

    join_table_init(table, memory, pile->spill.record_count, pile->row_bytes);
    faro_status status = tap_open(&tap, join, &source, worker, 0);
    while (status == FARO_OK && (status = tap_next(&tap, &rows)) == FARO_OK && rows.count)
        join_table_add(table, &rows, salt);
    tap_close(&tap);
    return status;
}

static ALWAYS_INLINE faro_status emit_matches(struct emitter *emitter, enum join_side side,
                                              const struct table_probe *probe, struct bytes share)
{
    for (uint32_t offset = table_first(probe->table, probe->slot); offset;) {
        struct table_row row = table_row(probe->table, offset);
        TRY(side == SIDE_LEFT ? emit_pair(emitter, row.key, share, row.value)
                              : emit_pair(emitter, row.key, row.value, share));
        offset = row.link;
    }
    return FARO_OK;
}

faro_status probe_group(struct emitter *emitter, enum join_side side, const struct records *rows,
                        struct table_probe *probes, size_t count)
{
    const struct join *join = emitter->join;
    const bool marks = probe_needs_sweep(join, other_side(side)), pairs = join->pairs;
    const bool alone[2] = {join->alone[side][false], join->alone[side][true]};

    join_table_find(probes, count, rows);
    for (const struct table_probe *probe = probes; probe < probes + count; probe++) {
        struct bytes share = records_value(rows, probe->ordinal);
        if (probe->slot && marks)
            slot_mark_matched(probe->slot);
        if (probe->slot && pairs)
            TRY(emit_matches(emitter, side, probe, share));
        else if (alone[probe->slot != NULL])
            TRY(emit_alone(emitter, side, records_key(rows, probe->ordinal), share));
    }
    return FARO_OK;
}

faro_status probe_sweep(struct emitter *emitter, enum join_side side,
                        const struct join_table *table)
{
    const bool *alone = emitter->join->alone[side];

    for (uint32_t i = 0; i < table->slot_count; i++) {
        if (i + TABLE_GROUP < table->slot_count)
            __builtin_prefetch(table->rows + table_first(table, &table->slots[i + TABLE_GROUP]));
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

static faro_status probe_rows(struct emitter *emitter, enum join_side side,
                              const struct records *rows, const struct join_table *table,
                              uint64_t salt)
{
    struct table_probe probes[TABLE_GROUP];

    for (uint32_t first = 0; first < rows->count; first += TABLE_GROUP) {
        uint32_t count = MIN(rows->count - first, TABLE_GROUP);
        for (uint32_t i = 0; i < count; i++)
            probes[i] = (struct table_probe){.table = table,
                                             .hash = join_hash(records_key(rows, first + i), salt),
                                             .ordinal = first + i};
        TRY(probe_group(emitter, side, rows, probes, count));
    }
    return FARO_OK;
}

faro_status probe_piles(struct emitter *emitter, struct pile *piles[2], enum join_side build,
                        uint64_t salt, struct region *memory)
{
    const struct join *join = emitter->join;
    struct source source = {.side = other_side(build), .spill = &piles[other_side(build)]->spill};
    struct join_table table;
    struct tap tap;
    struct records rows;

    TRY(region_reserve(memory, &join->engine->budget, pile_table_bytes(piles[build])));
    TRY(probe_build(join, emitter->worker, piles[build], salt, memory->data, &table));

    faro_status status = tap_open(&tap, join, &source, emitter->worker, 0);
    while (status == FARO_OK && (status = tap_next(&tap, &rows)) == FARO_OK && rows.count)
        status = probe_rows(emitter, source.side, &rows, &table, salt);
    tap_close(&tap);
    TRY(status);
    return probe_needs_sweep(join, build) ? probe_sweep(emitter, build, &table) : FARO_OK;
}
