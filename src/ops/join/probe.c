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
                                              const struct table_probe *probe,
                                              struct bytes fragment)
{
    for (uint32_t offset = table_first(probe->table, probe->slot); offset;) {
        struct table_row row = table_row(probe->table, offset);
        TRY(side == SIDE_LEFT ? emit_pair(emitter, row.key, fragment, row.value)
                              : emit_pair(emitter, row.key, row.value, fragment));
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
        struct bytes fragment = records_value(rows, probe->ordinal);
        if (probe->slot && marks)
            slot_mark_matched(probe->slot);
        if (probe->slot && pairs)
            TRY(emit_matches(emitter, side, probe, fragment));
        else if (alone[probe->slot != NULL])
            TRY(emit_alone(emitter, side, records_key(rows, probe->ordinal), fragment));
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
        status = probe_rows(emitter, source.side, &rows, &table, salt);
    row_reader_close(&reader);
    TRY(status);
    return probe_needs_sweep(join, build) ? probe_sweep(emitter, build, &table) : FARO_OK;
}
