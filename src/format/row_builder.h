/*
 * Builds one output row, field by field, in any format but typed rows. The caller provides the
 * memory: row_field_bound() for each value and each name, and ROW_FIELD_EXTRA_BYTES for each field.
 *
 *     row_builder_at(); { row_begin_field(); row_put_...() }; row_end()
 */
#ifndef FORMAT_ROW_BUILDER_H
#define FORMAT_ROW_BUILDER_H

#include "format/fields.h"
#include "format/json.h"

/* A separator, quotes, and the punctuation of a JSON member. */
#define ROW_FIELD_EXTRA_BYTES (sizeof ",\"\":\"\"")

struct row_builder {
    const struct format *format;
    enum format_kind source; /* of the records that the values come from */
    uint8_t *start, *at;
    size_t field_count;
};

static inline size_t row_field_bound(const struct format *format, enum format_kind source,
                                     struct bytes value)
{
    if (UNLIKELY(format->kind != source))
        return value.size * strlen("\\xNN");
    return field_write_bound(format, value);
}

/* Whether a number may hold the separator, and so must go through row_put_text(). */
static inline bool row_quotes_numbers(const struct format *format)
{
    return format->kind != FORMAT_JSONL && format->separator &&
           strchr("0123456789+-.e", format->separator);
}

static ALWAYS_INLINE struct row_builder row_builder_at(const struct format *format,
                                                       enum format_kind source, uint8_t *start)
{
    size_t prefix_bytes = format->kind == FORMAT_PREFIXED ? LENGTH_PREFIX_BYTES : 0;
    return (struct row_builder){format, source, start, start + prefix_bytes, 0};
}

/* Only JSON writes the name. */
static ALWAYS_INLINE void row_begin_field(struct row_builder *row, const char *name)
{
    if (row->format->kind == FORMAT_JSONL) {
        *row->at++ = row->field_count ? ',' : '{';
        row->at += json_quote(bytes_of_string(name), row->at);
        *row->at++ = ':';
    } else if (row->field_count && format_is_text(row->format)) {
        *row->at++ = row->format->separator;
    }
    row->field_count++;
}

/* For bytes that are in the row's format already. */
static ALWAYS_INLINE void row_put_raw(struct row_builder *row, struct bytes bytes)
{
    if (bytes.size)
        row->at = mempcpy(row->at, bytes.data, bytes.size);
}

static ALWAYS_INLINE void row_put_null(struct row_builder *row)
{
    if (row->format->kind == FORMAT_JSONL)
        row_put_raw(row, bytes_of_string("null"));
}

/* Quotes it if need be, and fails as field_write() does. */
static ALWAYS_INLINE faro_status row_put_text(struct row_builder *row, struct bytes text)
{
    size_t size;
    TRY(field_write(row->format, text, row->at, &size));
    row->at += size;
    return FARO_OK;
}

/* Writes a backslash, and any byte that is not printable ASCII, as \xNN. */
static inline uint8_t *row_escape_binary(uint8_t *out, struct bytes value)
{
    static const char hex[] = "0123456789abcdef";
    for (size_t i = 0; i < value.size; i++) {
        uint8_t byte = value.data[i];
        if (byte >= ' ' && byte <= '~' && byte != '\\')
            *out++ = byte;
        else
            out = mempcpy(out, (uint8_t[]){'\\', 'x', hex[byte >> 4], hex[byte & 15]}, 4);
    }
    return out;
}

/* The value of a source record's field. If the source cannot quote, it needs no quoting here. */
static ALWAYS_INLINE faro_status row_put_value(struct row_builder *row, struct bytes value)
{
    if (row->source == FORMAT_CSV || row->source == FORMAT_JSONL)
        return row_put_text(row, value);
    if (row->source == row->format->kind)
        row_put_raw(row, value);
    else
        row->at = row_escape_binary(row->at, value);
    return FARO_OK;
}

/* A row that has no fields is an empty one, or a whole record that row_put_raw() was given. */
static ALWAYS_INLINE void row_end(struct row_builder *row)
{
    const struct format *format = row->format;
    struct bytes text = {row->start, row->at - row->start};
    if (format->kind == FORMAT_JSONL) {
        if (row->field_count)
            *row->at++ = '}';
        else if (!text.size)
            row_put_raw(row, bytes_of_string("{}"));
    } else if (format->kind == FORMAT_CSV && !text.size) {
        row_put_raw(row, bytes_of_string("\"\"")); /* a reader would skip a blank line */
    } else if (format->kind == FORMAT_PREFIXED) {
        store_be32(row->start, text.size - LENGTH_PREFIX_BYTES);
    }
    if (format_is_text(format))
        *row->at++ = format->terminator;
}

#endif
