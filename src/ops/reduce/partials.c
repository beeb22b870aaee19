/* Turns records into partial aggregates. All bad cells are found here. */
#include "ops/reduce/partials.h"

#include "format/cell.h"
#include "ops/reduce/aggregates.h"

_Static_assert(QUERY_COLUMNS_MAX <= 64, "columns_met has a bit for each");

/* Longer text is no number that an aggregate could hold. */
#define FORMATTED_NUMBER_BYTES 256

static faro_status check_cells(void *context, struct bytes record, struct key_buffer *keys);

faro_status partials_open(struct partials *partials, const struct query *query, struct input *input,
                          struct worker *worker, size_t memory_bytes)
{

    *partials = (struct partials){.query = query, .memory_bytes = memory_bytes, .worker = worker};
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
}

static faro_status refuse_cell(const struct query *query, const struct aggregate *aggregate,
                               struct bytes cell, const char *complaint)
{
    const char *name = query->columns.at[aggregate->column].name;
    return fail(FARO_E_INPUT, "%s: %s in column %s %s", function_option(aggregate->function).text,
                quoted_text(cell).text, quoted_text(bytes_of_string(name)).text, complaint);
}

static faro_status refuse_text(const struct query *query, const struct aggregate *aggregate,
                               struct bytes cell)
{
    message_set(0, "is not a number; %s, or %s", cell_advice(cell).text,
                aggregate->function >= FUNCTION_MIN ? "put :s after the column to compare text"
                                                    : "empty the cell to have it skipped");
    return refuse_cell(query, aggregate, cell, message_get());
}

/* Sets a numeric aggregate's item to that of one cell. */
static ALWAYS_INLINE faro_status read_number(const struct query *query,
                                             const struct aggregate *aggregate,
                                             const struct field *field, struct bytes cell,
                                             void *item)
{
    enum number_format numbers = query->columns.format.numbers;
    uint8_t room[FORMATTED_NUMBER_BYTES];
    struct bytes plain = cell;
    struct decimal decimal;
    struct number number = {0};

    if (UNLIKELY(numbers) && field->type != FIELD_NUMBER) {
        plain.data = room;
        if (cell.size > sizeof room || !number_make_plain(numbers, cell, room, &plain.size))
            return refuse_cell(
                query, aggregate, cell,
                short_text_of("is not written as {number-format} says; mend it").text);
    }
    enum decimal_result result = decimal_parse(plain, &decimal);
    if (UNLIKELY(result == DECIMAL_TEXT)) {
        if (field_nonfinite(field))
            number = number_of_nonfinite(field_nonfinite(field));
        else if (!cell_is_na(cell))
            return refuse_text(query, aggregate, cell);
    }
    if (result == DECIMAL_NUMBER && !number_of_decimal(&decimal, &number))
        return refuse_cell(query, aggregate, cell,
                           "has over 38 significant digits or an exponent beyond 9999; round it");
    if (aggregate->function >= FUNCTION_MIN)
        *(struct number *)item = number;
    else if (!number.present)
        *(struct sum *)item = (struct sum){0};
    else if (!sum_of(&number, item))
        return refuse_cell(query, aggregate, cell,
                           "does not fit in an exact sum, which takes 38 digits on each side of "
                           "the point; round or scale it");
    return FARO_OK;
}

/* A JSON key is printed as it was written; all else goes by its value. */
static bool takes_raw(const struct aggregate *aggregate, const struct field *field)
{
    return field->type == FIELD_PLAIN ||
           (aggregate->function == FUNCTION_SPELLING && field->type < FIELD_PLAIN);
}

/* Makes `state` that of one record. It points into the record and partials->worker->text. */
static ALWAYS_INLINE faro_status read_cells(struct partials *partials, const struct field *fields,
                                            void *state)
{
    const struct query *query = partials->query;
    const struct aggregate *end = query->aggregates + query->aggregate_count;
    size_t escaped_bytes = 0, used = 0;
    uint64_t bit = 1;

    for (size_t i = 0; i < query->columns.count; i++) {
        partials->columns_met |= fields[i].type != FIELD_MISSING ? bit : 0;
        escaped_bytes += fields[i].escaped ? fields[i].raw.size : 0;
        bit <<= 1;
    }
    if (UNLIKELY(escaped_bytes))
        TRY(region_grow(&partials->worker->text, partials->worker->job->budget, escaped_bytes));

    for (const struct aggregate *aggregate = query->aggregates; aggregate < end; aggregate++) {
        void *item = state_item(state, aggregate);
        if (aggregate->function == FUNCTION_COUNT) {
            *(uint64_t *)item = 1;
            continue;
        }
        const struct field *field = &fields[aggregate->column];
        struct bytes cell;
        if (takes_raw(aggregate, field)) {
            cell = field->raw;
        } else if (!field->escaped) {
            TRY(field_value(field, &partials->worker->text, partials->worker->job->budget, &cell));
        } else {
            uint8_t *room = partials->worker->text.data + used;
            cell = (struct bytes){room, field_unescape(field, room)};
            used += cell.size;
        }
        if (aggregate->function >= FUNCTION_MIN_TEXT)
            *(struct text *)item = (struct text){.data = cell.data, .size = cell.size};
        else
            TRY(read_number(query, aggregate, field, cell, item));
    }
    return FARO_OK;
}

static faro_status check_cells(void *context, struct bytes record, struct key_buffer *keys)
{
    struct partials *partials = context;
    struct field fields[QUERY_COLUMNS_MAX];
    struct state state;

    (void)keys;
    TRY(columns_pick(&partials->query->columns, record, fields));
    return read_cells(partials, fields, &state);
}

static faro_status make_partial(struct partials *partials, struct bytes record)
{
    const struct query *query = partials->query;
    struct field fields[QUERY_COLUMNS_MAX];
    struct bytes key = {0};
    struct state state;

    TRY(columns_pick(&query->columns, record, fields));
    if (query->key_columns)
        TRY(key_of_fields(query->input->key, fields, &partials->worker->keys, &key));
    TRY(read_cells(partials, fields, &state));
    return state_pack(query, key, &state, &partials->worker->rows);
}

static faro_status make_chunk(struct partials *partials, uint32_t end, struct records *chunk)
{
    struct record_buffer *made = &partials->worker->rows;
    record_buffer_clear(made);
    for (; partials->done < end && record_buffer_bytes(made, 0) <= OVERSIZE_BYTES;
         partials->done++) {
        struct bytes record = records_value(&partials->batch.records, partials->done);
        faro_status status = make_partial(partials, record);
        if (status)
            return batch_reader_reject(partials->reader, partials->done, status);
    }

    *chunk = record_buffer_records(made);
    return batch_reader_take_notes(partials->reader, 0, partials->query->input->key,
                                   &partials->worker->keys);
}

faro_status partials_next(struct partials *partials, struct records *chunk)
{
    static const uint32_t no_values[TABLE_STRETCH + 1];
    const struct records *batch = &partials->batch.records;

    if (partials->done == batch->count) {
        partials->done = 0;
        TRY(batch_reader_next(partials->reader, partials->memory_bytes, &partials->batch));
        if (!batch->count) {
            *chunk = (struct records){0};
            return FARO_OK;
        }
    }
    uint32_t end = MIN(batch->count, partials->done + TABLE_STRETCH);
    if (!partials->query->keys_suffice)
        return make_chunk(partials, end, chunk);
    /* A count of 1 packs to nothing, so the batch's keys are partials as they lie. */
    *chunk = records_range(batch, partials->done, end);
    chunk->value_at = no_values;
    partials->done = end;
    return FARO_OK;
}
