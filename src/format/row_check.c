#include "format/row_check.h"

#include "format/fields.h"
#include "format/split.h"

bool row_is_comment(const struct text_list *prefixes, struct bytes line)
{
    for (size_t i = 0; i < prefixes->count; i++)
        if (line.size && *line.data == (uint8_t)*prefixes->items[i] &&
            bytes_start_with(line, bytes_of_string(prefixes->items[i])))
            return true;
    return false;
}

static bool is_unclosed(const struct format *csv, const struct field *field)
{
    const uint8_t *end = field->raw.data + field->raw.size;
    bool escaped;
    return field->type == FIELD_QUOTED &&
           closing_quote(field->raw.data, end, csv->escape, &escaped) == end;
}

static bool has_quoted_separator(const struct format *format, struct bytes record)
{
    struct format csv = format_of_kind(FORMAT_CSV);
    csv.separator = format->separator;
    csv.terminator = format->terminator;
    struct field_cursor cursor = fields_of(&csv, record);
    for (struct field field; fields_next(&cursor, &field);)
        if (is_unclosed(&csv, &field) || memchr(field.raw.data, csv.separator, field.raw.size))
            return true;
    return false;
}

/* "C:\dir\" is valid CSV, so a backslash is taken for an escape only in a row that is not. */
static bool needs_escapes(const struct row_checks *checks, const struct format *format,
                          struct bytes record)
{
    struct field_cursor cursor = fields_of(format, record);
    bool after_backslash = false, stray_quote = false;
    size_t width = 0;
    for (struct field field; fields_next(&cursor, &field); width++) {
        const uint8_t *start = field.raw.data, *end = start + field.raw.size;
        if (field.type != FIELD_QUOTED) {
            stray_quote |= after_backslash && memchr(start, '"', field.raw.size);
        } else if (memmem(start, field.raw.size, "\\\"", 2)) {
            if (closing_quote(start, end, 0, &field.escaped) != end - 1)
                return true;
            after_backslash = true;
        }
    }
    return after_backslash && (checks->width ? width != checks->width : stray_quote);
}

/* Splits the row with and without escapes, and compares the fields. */
static enum row_fault fault_of_escapes(const struct row_checks *checks, const struct format *format,
                                       struct bytes record)
{
    struct format escaping = *format;
    escaping.escape = '\\';
    struct field_cursor as_read = fields_of(format, record),
                        as_meant = fields_of(&escaping, record);
    enum row_fault fault = ROW_OK;
    struct field read, meant;
    for (size_t index = 0; fields_next(&as_meant, &meant); index++) {
        bool picked = checks->picked >> MIN(index, 63) & 1;
        bool moved = !fields_next(&as_read, &read) || read.raw.data != meant.raw.data ||
                     read.raw.size != meant.raw.size;
        if ((picked && moved) || is_unclosed(&escaping, &meant))
            return ROW_SHIFTED;
        if ((picked && meant.escaped) || (checks->picked && moved))
            fault = ROW_ESCAPED;
    }
    return fault;
}

static bool is_only_separators(const struct format *format, struct bytes record)
{
    struct bytes row = format_content(format, record);
    for (size_t at = 0; at < row.size; at++)
        if (row.data[at] != format->separator)
            return false;
    return row.size;
}

enum row_fault row_check(const struct row_checks *checks, const struct format *format,
                         unsigned suspicions, struct bytes record)
{
    if (row_is_comment(&checks->comments, record))
        return ROW_COMMENT;
    if (suspicions & SUSPECT_QUOTES) {
        if (format->kind != FORMAT_CSV && has_quoted_separator(format, record))
            return ROW_QUOTED;
        if (format->kind == FORMAT_CSV && needs_escapes(checks, format, record))
            return fault_of_escapes(checks, format, record);
    }
    if (suspicions & SUSPECT_EMPTY && is_only_separators(format, record))
        return ROW_EMPTY;
    bool wide = suspicions & SUSPECT_WIDTH && fields_count(format, record) > checks->width;
    return wide ? ROW_WIDE : ROW_OK;
}

faro_status row_refuse_escapes(void)
{
    return fail(FARO_E_INPUT,
                "a quote follows a backslash, as Spark writes CSV, and would split this row in "
                "the wrong place; read it with {escape '\\'}");
}
