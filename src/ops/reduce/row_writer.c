#include "ops/reduce/row_writer.h"

#include <stdlib.h>

#include "format/row_builder.h"
#include "key/collate.h"
#include "ops/reduce/aggregates.h"
#include "ops/reduce/typed_rows.h"
#include "source/dialect.h"

#define PREFETCH_DISTANCE 8

_Static_assert(NUMBER_TEXT_BYTES <= SUM_TEXT_BYTES, "a sum is the longest number");

static size_t room_for(const struct query *query, struct bytes text)
{
    return row_field_bound(&query->row_format, query->input->format.kind, text);
}

static size_t frame_bytes(const struct query *query)
{
    size_t bytes = SLACK_BYTES;
    for (size_t i = 0; i < query->name_count; i++)
        bytes += room_for(query, bytes_of_string(query->names[i])) + SUM_TEXT_BYTES +
                 ROW_FIELD_EXTRA_BYTES;
    return bytes;
}

static faro_status put_key(struct row_writer *rows, struct row_builder *row, struct bytes key)
{
    const struct query *query = rows->query;
    struct region *decoded = &rows->writer->worker->text;
    const uint8_t *at = key.data, *end = key.data + key.size;

    /* Only a key with escapes, which open with a 1, is copied. */
    if (UNLIKELY(key.size > decoded->size) &&
        (key.size <= SHORT_VALUE_BYTES || memchr(key.data, 1, key.size)))
        TRY(region_grow(decoded, query->input->job->budget, key.size));
    if (query->grouping == GROUPING_RECORD)
        row_put_raw(row, key_decode_text(&at, end, decoded->data));
    for (size_t i = 0; i < query->key_columns; i++) {
        struct bytes value = {at, query->columns.at[i].length};
        if (format_is_text(&query->input->format))
            value = key_decode_text(&at, end, decoded->data);
        else
            at += value.size; /* a binary column is its own key */
        row_begin_field(row, query->names[i]);
        TRY(row_put_value(row, value));
    }
    return FARO_OK;
}

/* Prints nothing for an aggregate that has no result. */
static uint8_t *print_number(uint8_t *out, const struct aggregate *aggregate, const void *item)
{
    if (aggregate->item == ITEM_COUNT || aggregate->item == ITEM_DISTINCT)
        return number_print_integer(out, *(const uint64_t *)item);
    if (!item_has_result(aggregate, item))
        return out;
    switch (aggregate->item) {
    case ITEM_NUMBER:
        return number_print(out, item);
    case ITEM_MOMENTS:
        return moments_print_deviation(out, item);
    case ITEM_QUANTILE:
        return quantile_print(out, item);
    default:
        return aggregate->function == FUNCTION_SUM ? sum_print(out, item)
                                                   : sum_print_mean(out, item);
    }
}

static faro_status put_aggregate(const struct row_writer *rows, struct row_builder *row,
                                 const struct aggregate *aggregate, const void *item)
{
    struct bytes shown = {0};
    bool is_verbatim = false;
    if (aggregate->item == ITEM_TEXT) {
        shown = text_shown(aggregate, item);
        is_verbatim = row->source == FORMAT_JSONL && aggregate_keeps_json(aggregate);
        if (is_verbatim && !shown.size && aggregate->function == FUNCTION_SPELLING)
            return FARO_OK; /* a missing member stays missing */
    }

    row_begin_field(row, rows->query->names[aggregate->place]);
    uint8_t *start = row->at;
    if (is_verbatim) {
        row_put_raw(row, shown);
    } else if (aggregate->item == ITEM_TEXT) {
        if (shown.size)
            TRY(row_put_value(row, shown));
    } else if (UNLIKELY(rows->quotes_numbers)) {
        uint8_t text[SUM_TEXT_BYTES];
        TRY(row_put_text(row, (struct bytes){text, print_number(text, aggregate, item) - text}));
    } else {
        row->at = print_number(start, aggregate, item);
    }
    if (row->at == start)
        row_put_null(row);
    return FARO_OK;
}

static faro_status write_text_row(struct row_writer *rows, struct bytes key, void *state)
{
    const struct query *query = rows->query;
    const struct aggregate *first = query->aggregates, *end = first + query->aggregate_count;
    bool decodes = query->grouping == GROUPING_RECORD || query->grouping == GROUPING_DECODED;
    size_t room = rows->frame_bytes + (decodes ? room_for(query, key) : 0);
    uint8_t *start;

    for (const struct aggregate *aggregate = first; aggregate < end; aggregate++)
        if (aggregate->item == ITEM_TEXT)
            room += room_for(query, text_shown(aggregate, state_item(state, aggregate)));
    TRY(sink_room(rows->writer, room, &start));
    struct row_builder row = row_builder_at(&query->row_format, query->input->format.kind, start);
    if (decodes)
        TRY(put_key(rows, &row, key));
    for (const struct aggregate *aggregate = first; aggregate < end; aggregate++)
        TRY(put_aggregate(rows, &row, aggregate, state_item(state, aggregate)));
    row_end(&row);
    sink_advance(rows->writer, row.at - row.start);
    return FARO_OK;
}

faro_status rows_write_group(struct row_writer *rows, struct bytes key, void *state)
{
    if (query_is_typed(rows->query))
        return typed_rows_write(rows->query, key, state, rows->writer);
    return write_text_row(rows, key, state);
}

struct row_writer rows_for(const struct query *query, struct sink_writer *writer)
{
    return (struct row_writer){query, writer, frame_bytes(query),
                               row_quotes_numbers(&query->row_format)};
}

faro_status rows_write_partials(const struct query *query, const struct selection *partials,
                                struct sink_writer *writer)
{
    struct row_writer rows = rows_for(query, writer);
    struct state state;
    for (size_t i = 0; i < partials->count; i++) {
        if (i + PREFETCH_DISTANCE < partials->count)
            __builtin_prefetch(selection_key(partials, i + PREFETCH_DISTANCE).data);
        state_unpack(query, &state, selection_value(partials, i));
        TRY(rows_write_group(&rows, selection_key(partials, i), &state));
    }
    return FARO_OK;
}

faro_status rows_write_table(const struct query *query, const struct table *table,
                             struct sink_writer *writer)
{
    struct row_writer rows = rows_for(query, writer);
    struct bytes key;
    void *state;
    for (size_t cursor = 0; table_next(table, &cursor, &key, &state);)
        TRY(rows_write_group(&rows, key, state));
    return FARO_OK;
}

static faro_status put_header(const struct query *query, struct row_builder *row)
{
    if (query->grouping == GROUPING_RECORD)
        row_put_raw(row, format_content(&query->input->format, query->input->header));
    for (size_t i = 0; i < query->name_count; i++) {
        row_begin_field(row, query->names[i]);
        TRY(row_put_text(row, bytes_of_string(query->names[i])));
    }
    row_end(row);
    return FARO_OK;
}

faro_status rows_make_preamble(const struct query *query, struct region *text,
                               struct bytes *preamble)
{
    const struct input *input = query->input;
    struct bytes comments = {input->preamble.data, input->preamble.size - input->header.size};
    struct bytes mark = bytes_of_string(BYTE_ORDER_MARK);

    if (query_is_typed(query))
        return FARO_OK;
    if (bytes_start_with(comments, mark))
        take_front(&comments, mark.size);
    TRY(region_reserve(text, input->job->budget, input->preamble.size + frame_bytes(query)));
    struct row_builder row = {&query->row_format, input->format.kind, .at = text->data};
    row_put_raw(&row, comments);
    row.start = row.at;

    /* Only lines and CSV name their columns, but any format's header stays above whole records. */
    if (input->header.size && input->format.kind <= FORMAT_CSV)
        TRY(put_header(query, &row));
    else if (query->grouping == GROUPING_RECORD)
        row_put_raw(&row, input->header);
    *preamble = (struct bytes){text->data, row.at - text->data};
    return FARO_OK;
}
