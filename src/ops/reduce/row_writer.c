#include "ops/reduce/row_writer.h"

#include <stdlib.h>

#include "key/collate.h"
#include "ops/reduce/aggregates.h"
#include "ops/reduce/typed_rows.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define PREFETCH_DISTANCE 8

_Static_assert(NUMBER_TEXT_BYTES <= SUM_TEXT_BYTES, "a sum is the longest number");

/* A row in the making. */
struct row_draft {
    const struct query *query;
    uint8_t *start, *at;
    size_t column;
};

static bool is_json(const struct query *query)
{
    return query->row_format.kind == FORMAT_JSONL;
}

static size_t room_for(const struct query *query, struct bytes text)
{
    if (UNLIKELY(query->row_format.kind != query->input->format.kind))
        return text.size * strlen("\\xNN");
    return field_write_bound(&query->row_format, text);
}

static size_t frame_bytes(const struct query *query)
{
    size_t bytes = SLACK_BYTES;
    for (size_t i = 0; i < query->name_count; i++)
        bytes += room_for(query, bytes_of_string(query->names[i])) + SUM_TEXT_BYTES +
                 sizeof ",\"\":\"\"";
    return bytes;
}

static ALWAYS_INLINE void put_raw(struct row_draft *row, struct bytes bytes)
{
    if (bytes.size)
        row->at = mempcpy(row->at, bytes.data, bytes.size);
}

static ALWAYS_INLINE void begin_column(struct row_draft *row)
{
    const struct query *query = row->query;
    if (is_json(query)) {
        uint8_t opening = row->at == row->start ? '{' : ',';
        *row->at++ = opening;
        row->at += json_quote(bytes_of_string(query->names[row->column]), row->at);
        *row->at++ = ':';
    } else if (row->column && format_is_text(&query->row_format)) {
        *row->at++ = query->row_format.separator;
    }
    row->column++;
}

/* Binary records' bytes, in a line of text. */
static void put_escaped(struct row_draft *row, struct bytes value)
{
    for (size_t i = 0; i < value.size; i++) {
        uint8_t byte = value.data[i];
        if (byte >= ' ' && byte <= '~' && byte != '\\') {
            *row->at++ = byte;
            continue;
        }
        const char *hex = "0123456789abcdef";
        put_raw(row, (struct bytes){(uint8_t[]){'\\', 'x', hex[byte >> 4], hex[byte & 15]}, 4});
    }
}

static faro_status put_field(struct row_draft *row, struct bytes value)
{
    size_t size;
    TRY(field_write(&row->query->row_format, value, row->at, &size));
    row->at += size;
    return FARO_OK;
}

/* Of a cell of the input. One that needed no quoting there needs none here. */
static ALWAYS_INLINE faro_status put_value(struct row_draft *row, struct bytes value)
{
    const struct query *query = row->query;
    enum format_kind kind = query->input->format.kind;
    if (kind == FORMAT_CSV || kind == FORMAT_JSONL)
        return put_field(row, value);
    if (kind == query->row_format.kind)
        put_raw(row, value);
    else
        put_escaped(row, value);
    return FARO_OK;
}

static ALWAYS_INLINE void end_row(struct row_draft *row)
{
    const struct format *format = &row->query->row_format;
    if (is_json(row->query) && row->query->grouping != GROUPING_RECORD) {
        if (row->at == row->start)
            *row->at++ = '{';
        *row->at++ = '}';
    } else if (format->kind == FORMAT_CSV && row->at == row->start) {
        put_raw(row, bytes_of_string("\"\"")); /* a blank line would be no row */
    } else if (format->kind == FORMAT_PREFIXED) {
        store_be32(row->start, row->at - row->start - LENGTH_PREFIX_BYTES);
    }
    if (format_is_text(format))
        *row->at++ = format->terminator;
}

static faro_status put_key(struct row_writer *rows, struct row_draft *row, struct bytes key)
{
    const struct query *query = rows->query;
    struct region *decoded = &rows->writer->worker->text;
    const uint8_t *at = key.data, *end = key.data + key.size;

    /* Only a key with escapes, which open with a 1, is copied. */
    if (UNLIKELY(key.size > decoded->size) &&
        (key.size <= SHORT_VALUE_BYTES || memchr(key.data, 1, key.size)))
        TRY(region_grow(decoded, query->input->job->budget, key.size));
    if (query->grouping == GROUPING_RECORD)
        put_raw(row, key_decode_text(&at, end, decoded->data));
    for (size_t i = 0; i < query->key_columns; i++) {
        struct bytes value = {at, query->columns.at[i].length};
        if (format_is_text(&query->input->format))
            value = key_decode_text(&at, end, decoded->data);
        else
            at += value.size; /* a binary column is its own key */
        begin_column(row);
        TRY(put_value(row, value));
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

static faro_status put_aggregate(const struct row_writer *rows, struct row_draft *row,
                                 const struct aggregate *aggregate, const void *item)
{
    bool json = is_json(rows->query);
    if (json && aggregate->function == FUNCTION_SPELLING) {
        struct bytes spelling = text_shown(aggregate, item);
        if (spelling.size)
            begin_column(row);
        else
            row->column++; /* a missing member stays missing */
        put_raw(row, spelling);
        return FARO_OK;
    }

    begin_column(row);
    uint8_t *start = row->at;
    if (aggregate->item == ITEM_TEXT) {
        struct bytes shown = text_shown(aggregate, item);
        if (json && aggregate_keeps_json(aggregate))
            put_raw(row, shown);
        else if (shown.size)
            TRY(put_value(row, shown));
    } else if (UNLIKELY(rows->quotes_numbers)) {
        uint8_t text[SUM_TEXT_BYTES];
        TRY(put_field(row, (struct bytes){text, print_number(text, aggregate, item) - text}));
    } else {
        row->at = print_number(start, aggregate, item);
    }
    if (json && row->at == start)
        put_raw(row, bytes_of_string("null"));
    return FARO_OK;
}

static faro_status write_text_row(struct row_writer *rows, struct bytes key, void *state)
{
    const struct query *query = rows->query;
    const struct aggregate *first = query->aggregates, *end = first + query->aggregate_count;
    bool decodes = query->grouping == GROUPING_RECORD || query->grouping == GROUPING_DECODED;
    size_t room = rows->frame_bytes + (decodes ? room_for(query, key) : 0);
    struct row_draft row = {.query = query};

    for (const struct aggregate *aggregate = first; aggregate < end; aggregate++)
        if (aggregate->item == ITEM_TEXT)
            room += room_for(query, text_shown(aggregate, state_item(state, aggregate)));
    TRY(sink_room(rows->writer, room, &row.start));
    row.at = row.start + (query->row_format.kind == FORMAT_PREFIXED ? LENGTH_PREFIX_BYTES : 0);
    if (decodes)
        TRY(put_key(rows, &row, key));
    for (const struct aggregate *aggregate = first; aggregate < end; aggregate++)
        TRY(put_aggregate(rows, &row, aggregate, state_item(state, aggregate)));
    end_row(&row);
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
    static const char in_numbers[] = "0123456789+-.e";
    bool quotes =
        !is_json(query) && memchr(in_numbers, query->row_format.separator, sizeof in_numbers - 1);
    return (struct row_writer){query, writer, frame_bytes(query), quotes};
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

static faro_status put_header(struct row_draft *row)
{
    const struct query *query = row->query;
    if (query->grouping == GROUPING_RECORD)
        put_raw(row, format_content(&query->input->format, query->input->header));
    for (size_t i = 0; i < query->name_count; i++) {
        begin_column(row);
        TRY(put_field(row, bytes_of_string(query->names[i])));
    }
    end_row(row);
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
    struct row_draft row = {query, .at = text->data};
    put_raw(&row, comments);
    row.start = row.at;

    /* Only lines and CSV name their columns, but any format's header stays above whole records. */
    if (input->header.size && input->format.kind <= FORMAT_CSV)
        TRY(put_header(&row));
    else if (query->grouping == GROUPING_RECORD)
        put_raw(&row, input->header);
    *preamble = (struct bytes){text->data, row.at - text->data};
    return FARO_OK;
}
