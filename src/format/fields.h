/*
 * The fields of one record: splitting, unquoting, and quoting for output.
 *
 * A record given here is whole, with its terminator, and is followed by SLACK_BYTES readable
 * bytes. Fields point into it. In lines:N, the end of a line ends a field too.
 */
#ifndef FORMAT_FIELDS_H
#define FORMAT_FIELDS_H

#include "base/record_buffer.h"
#include "format/field.h"
#include "format/format.h"

/* A field of lines or CSV without its outer quotes. Escapes stay. */
static inline struct bytes field_unquoted(const struct field *field)
{
    bool quoted = field->type == FIELD_QUOTED && field->raw.size >= 2;
    return quoted ? (struct bytes){field->raw.data + 1, field->raw.size - 2} : field->raw;
}

/* Writes the value of an `escaped` field, which is no longer than `raw`. Returns its size. */
size_t field_unescape(const struct field *field, uint8_t *out);

/*
 * The field's value: unquoted and unescaped; empty for null; other JSON as it was written; a scalar
 * as text. It is in the record or in `spare`, and is followed by SLACK_BYTES either way.
 */
static inline faro_status field_value(const struct field *field, struct region *spare,
                                      struct budget *budget, struct bytes *value)
{
    *value = field->raw;
    if (LIKELY(field->type == FIELD_PLAIN))
        return FARO_OK;
    if (field->escaped) {
        TRY(region_grow(spare, budget, field->raw.size));
        *value = (struct bytes){spare->data, field_unescape(field, spare->data)};
    } else if (field->type == FIELD_QUOTED || field->type == FIELD_STRING) {
        *value = (struct bytes){field->raw.data + 1, field->raw.size - 2};
    } else if (field->type == FIELD_NULL) {
        value->size = 0;
    } else if (field->type == FIELD_SCALAR) {
        TRY(region_grow(spare, budget, SCALAR_TEXT_BYTES));
        uint8_t *end = scalar_print(field->scalar, field->raw, spare->data);
        *value = (struct bytes){spare->data, end - spare->data};
    }
    return FARO_OK;
}

/* Walks the fields of a lines or CSV record, which has at least one. */
struct field_cursor {
    const struct format *format;
    const uint8_t *at, *end; /* `at` is beyond `end` after the last field */
};

static inline struct field_cursor fields_of(const struct format *format, struct bytes record)
{
    struct bytes content = format_content(format, record);
    return (struct field_cursor){format, content.data, content.data + content.size};
}

bool fields_next(struct field_cursor *cursor, struct field *field);
size_t fields_count(const struct format *format, struct bytes record);

/* A separator that `record` has while it lacks the format's, or 0. Needs no slack. */
uint8_t fields_other_separator(const struct format *format, struct bytes record);

/* For a longer value the escapes are counted, since the worst case might not fit in the budget. */
#define SHORT_VALUE_BYTES 4096
/* What one byte may become: \u0000. */
#define ESCAPE_BYTES 6

/* The slow half of field_write_bound(). */
size_t field_count_bound(const struct format *format, struct bytes value);

/* The most that field_write() makes of a value. */
static inline size_t field_write_bound(const struct format *format, struct bytes value)
{
    return LIKELY(value.size <= SHORT_VALUE_BYTES) ? ESCAPE_BYTES * value.size + 2
                                                   : field_count_bound(format, value);
}

/*
 * Writes `value` as one field: in CSV, quoted if need be; in JSON Lines, as a string. Fails for
 * lines if it holds a separator or terminator. Needs no slack.
 */
faro_status field_write(const struct format *format, struct bytes value, uint8_t *out,
                        size_t *size);

/* Adds `value` to the buffer's partial value, as a field of `format`. */
static ALWAYS_INLINE faro_status value_put_field(struct record_buffer *buffer,
                                                 const struct format *format, struct bytes value)
{
    uint8_t *room;
    size_t size;
    TRY(value_room(buffer, field_write_bound(format, value), &room));
    TRY(field_write(format, value, room, &size));
    buffer->partial_bytes += size;
    return FARO_OK;
}

/* Quotes a partial value that is a CSV row's only field and is blank, or readers would skip it. */
faro_status value_quote_if_blank(struct record_buffer *buffer);

#endif
