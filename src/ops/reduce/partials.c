#include "ops/reduce/partials.h"

#include "ops/reduce/aggregates.h"
#include "ops/reduce/tally.h"
#include "ops/reduce/typed_rows.h"

/*
 * Records go through each step in groups, called stages, so that the processor can overlap them,
 * and so that no key is read just after it was written. These limit a stage's fields and bytes.
 */
#define STAGE_FIELDS (2 * QUERY_COLUMNS_MAX)
#define STAGE_BYTES (16 * KIB)

_Static_assert(QUERY_COLUMNS_MAX <= 64, "columns_met has a bit for each");

static faro_status check_cells(void *context, struct bytes record, struct key_buffer *keys);

faro_status partials_open(struct partials *partials, const struct query *query, struct input *input,
                          struct worker *worker, size_t memory_bytes)
{
    struct budget *budget = worker->job->budget;
    *partials = (struct partials){.query = query,
                                  .memory_bytes = memory_bytes,
                                  .worker = worker,
                                  .cells = {query, worker, .keys.budget = budget},
                                  .tallies.budget = budget};
    /* When columns must be picked anyway, the key is made of them, so a record is parsed once. */
    bool reader_makes_keys = query->keys_suffice && query->grouping != GROUPING_TOTAL;
    struct batch_options options = {.key = reader_makes_keys ? input->key : NULL,
                                    .check = query->keys_suffice ? NULL : check_cells,
                                    .context = partials};
    return batch_reader_open(input, worker, &options, &partials->reader);
}

void partials_close(struct partials *partials)
{
    batch_reader_close(partials->reader);
    key_buffer_free(&partials->cells.keys);
    record_buffer_free(&partials->tallies);
}

/* A typed record that is its own key counts as one field. */
static ALWAYS_INLINE faro_status pick_fields(struct partials *partials, struct bytes record,
                                             struct field *fields)
{
    const struct columns *columns = &partials->query->columns;
    uint64_t met = 0;
    if (UNLIKELY(!columns->count)) {
        *fields = (struct field){format_content(&columns->format, record), .type = FIELD_CELLS};
        return FARO_OK;
    }
    TRY(columns_pick(columns, record, fields));
    for (size_t i = 0; i < columns->count; i++)
        met |= (uint64_t)(fields[i].type != FIELD_MISSING) << i;
    partials->columns_met |= met;
    return FARO_OK;
}

static ALWAYS_INLINE faro_status append_key(const struct query *query, const struct field *fields,
                                            struct key_buffer *keys)
{
    if (query->grouping == GROUPING_TOTAL)
        return FARO_OK;
    if (query->grouping != GROUPING_CELLS)
        return key_append_fields(query->input->key, fields, keys);
    for (size_t i = 0; i < MAX(query->key_columns, 1); i++) {
        uint8_t *out;
        TRY(key_buffer_room(keys, typed_cell_bound(query, i, &fields[i]), &out));
        key_buffer_end_at(keys, typed_cell_put(query, i, &fields[i], out));
    }
    return FARO_OK;
}

static void clear_chunk(struct partials *partials)
{
    record_buffer_clear(&partials->worker->rows);
    record_buffer_clear(&partials->tallies);
}

static faro_status check_cells(void *context, struct bytes record, struct key_buffer *keys)
{
    struct partials *partials = context;
    struct field fields[QUERY_COLUMNS_MAX];

    (void)keys;
    clear_chunk(partials);
    TRY(pick_fields(partials, record, fields));
    TRY(cells_pack_items(&partials->cells, fields, (struct position){0}, &partials->worker->rows));
    return cells_add_tallies(&partials->cells, fields, (struct bytes){0}, &partials->tallies);
}

static ALWAYS_INLINE faro_status add_record(struct partials *partials, const struct field *fields,
                                            struct bytes key)
{
    const struct query *query = partials->query;
    struct record_buffer *made = &partials->worker->rows;
    struct position position = partials->batch.position;
    uint8_t *at;

    position.record += partials->done;
    if (query->has_items)
        TRY(cells_pack_items(&partials->cells, fields, position, made));
    if (!query->series_count)
        return value_end(made, key);
    if (query->state_bytes) {
        TRY(tally_begin(made, key, 0, 0, &at));
        tally_end(made, key, at);
    }
    return cells_add_tallies(&partials->cells, fields, key, &partials->tallies);
}

static size_t chunk_bytes(const struct partials *partials)
{
    const struct record_buffer *made = &partials->worker->rows, *tallies = &partials->tallies;
    return made->key_bytes + made->value_bytes + tallies->key_bytes;
}

/*
 * Adds one record or more, up to `end`. A step that fails for a later record leaves that for the
 * next call, since an earlier one may yet fail. So after a failure, the next record is the bad one.
 */
static faro_status add_stage(struct partials *partials, uint32_t end)
{
    struct records records = records_range(&partials->batch.records, partials->done, end);
    struct key_buffer *keys = &partials->worker->keys;
    struct field fields[STAGE_FIELDS];
    size_t key_at[STAGE_FIELDS + 1], width = MAX(partials->query->columns.count, 1);
    uint32_t most = MIN(records.count, STAGE_FIELDS / width), picked = 0, keyed = 0;
    faro_status status = FARO_OK;

    while (most > 1 && records.value_at[most] - records.value_at[0] > STAGE_BYTES)
        most /= 2;
    while (picked < most && !(status = pick_fields(partials, records_value(&records, picked),
                                                   fields + picked * width)))
        picked++;
    key_at[0] = keys->used = 0;
    while (keyed < picked && !(status = append_key(partials->query, fields + keyed * width, keys)))
        key_at[++keyed] = keys->used;
    for (uint32_t i = 0; i < keyed; i++, partials->done++) {
        size_t size = key_at[i + 1] - key_at[i];
        TRY(add_record(partials, fields + i * width,
                       (struct bytes){size ? keys->keys.data + key_at[i] : NULL, size}));
    }
    return keyed ? FARO_OK : status;
}

static faro_status make_chunk(struct partials *partials, uint32_t end, struct partials_chunk *chunk)
{
    clear_chunk(partials);
    while (partials->done < end && chunk_bytes(partials) <= OVERSIZE_BYTES) {
        faro_status status = add_stage(partials, end);
        if (status)
            return batch_reader_reject(partials->reader, partials->done, status);
    }

    chunk->partials = record_buffer_records(&partials->worker->rows);
    chunk->tallies = record_buffer_records(&partials->tallies);
    return batch_reader_take_notes(partials->reader, 0, partials->query->input->key,
                                   &partials->worker->keys);
}

/* As worker_trim() does for the worker's own buffers. */
static void trim(struct partials *partials)
{
    if (partials->tallies.keys.size > partials->memory_bytes)
        record_buffer_free(&partials->tallies);
    if (partials->cells.keys.keys.size + partials->cells.keys.spare.size > OVERSIZE_BYTES)
        key_buffer_free(&partials->cells.keys);
}

faro_status partials_next(struct partials *partials, struct partials_chunk *chunk)
{
    static const uint32_t no_values[TABLE_STRETCH + 1];
    const struct records *batch = &partials->batch.records;

    *chunk = (struct partials_chunk){0};
    if (partials->done == batch->count) {
        partials->done = 0;
        trim(partials);
        TRY(batch_reader_next(partials->reader, partials->memory_bytes, &partials->batch));
        if (!batch->count)
            return FARO_OK;
    }
    uint32_t end = MIN(batch->count, partials->done + TABLE_STRETCH);
    if (!partials->query->keys_suffice)
        return make_chunk(partials, end, chunk);
    /* A count of 1 packs to nothing, so the batch's keys are partials as they lie. */
    chunk->partials = records_range(batch, partials->done, end);
    chunk->partials.value_at = no_values;
    partials->done = end;
    return FARO_OK;
}
