#include "format/fields.h"

#include "format/ascii.h"
#include "format/json.h"
#include "format/split.h"

static size_t unwrap(struct bytes lines, uint8_t *out)
{
    size_t size = 0;
    for (size_t at = 0; at < lines.size; at++) {
        out[size] = lines.data[at];
        size += lines.data[at] >= ' ';
    }
    return size;
}

size_t field_unescape(const struct field *field, uint8_t *out)
{
    const uint8_t *at = field->raw.data + 1, *end = field->raw.data + field->raw.size;
    if (field->type == FIELD_STRING)
        return json_unescape((struct bytes){at, field->raw.size - 2}, out);
    if (field->type == FIELD_WRAPPED)
        return unwrap(field->raw, out);
    size_t size = 0;
    for (; at < end; at++) {
        if (field->escape && *at == field->escape && at + 1 < end)
            at++;
        else if (*at == '"' && (++at == end || *at != '"'))
            break;
        out[size++] = *at;
    }
    /* Whatever follows the closing quote is data, as in an unquoted field. */
    memcpy(out + size, at, end - at);
    return size + (end - at);
}

bool fields_next(struct field_cursor *cursor, struct field *field)
{
    if (cursor->at > cursor->end)
        return false;
    struct splitter splitter = splitter_at(cursor->format, cursor->at, cursor->end);
    *field = splitter_next(&splitter);
    cursor->at = splitter.at;
    return true;
}

size_t fields_count(const struct format *format, struct bytes record)
{
    struct bytes row = format_content(format, record);
    struct splitter splitter = splitter_at(format, row.data, row.data + row.size);
    size_t count = 0;
    for (; splitter.at <= splitter.end; count++)
        splitter_next(&splitter);
    return count;
}

uint8_t fields_other_separator(const struct format *format, struct bytes record)
{
    size_t counts[256] = {0};
    bool quoted = false;
    for (size_t at = 0; at < record.size; at++) {
        quoted ^= format->kind == FORMAT_CSV && record.data[at] == '"';
        counts[record.data[at]] += !quoted;
    }
    if (counts[format->separator])
        return 0;
    uint8_t best = 0;
    for (const char *other = "\t,;|"; *other; other++)
        if (counts[(uint8_t)*other] > (best ? counts[best] : 0))
            best = *other;
    return best;
}

static size_t quote_csv(struct bytes value, uint8_t escape, uint8_t *out)
{
    size_t size = 0;
    out[size++] = '"';
    for (size_t at = 0; at < value.size; at++) {
        if (value.data[at] == '"' || value.data[at] == escape)
            out[size++] = escape;
        out[size++] = value.data[at];
    }
    out[size++] = '"';
    return size;
}

size_t field_count_bound(const struct format *format, struct bytes value)
{
    bool json = format->kind == FORMAT_JSONL;
    size_t size = value.size + 2;

    for (size_t at = 0; (json || format->kind == FORMAT_CSV) && at < value.size; at++) {
        uint8_t byte = value.data[at];
        size += byte == '"' || byte == (json ? '\\' : format->escape);
        size += json && byte < ' ' ? ESCAPE_BYTES - 1 : 0;
    }
    return size;
}

faro_status field_write(const struct format *format, struct bytes value, uint8_t *out, size_t *size)
{
    if (format->kind == FORMAT_JSONL) {
        *size = json_quote(value, out);
        return FARO_OK;
    }
    bool splits = false, special = false;
    for (size_t at = 0; at < value.size; at++) {
        uint8_t byte = out[at] = value.data[at];
        splits |= (byte == format->separator) | (byte == format->terminator);
        special |= (byte == '"') | (byte == '\r') | (byte == '\n');
    }
    *size = value.size;
    if (format->kind == FORMAT_CSV && (splits || special))
        *size = quote_csv(value, format->escape ?: '"', out);
    else if (format->kind == FORMAT_LINES && splits)
        return fail(FARO_E_INPUT,
                    "the value %s holds a separator or a line end, which lines cannot quote; "
                    "use {format csv}",
                    quoted_text(value).text);
    return FARO_OK;
}

faro_status value_quote_if_blank(struct record_buffer *buffer)
{
    uint8_t *end;
    size_t size = buffer->partial_bytes;
    TRY(value_room(buffer, 2, &end));
    uint8_t *text = end - size;
    if (without_leading_blanks((struct bytes){text, size}).size)
        return FARO_OK;
    memmove(text + 1, text, size);
    text[0] = text[size + 1] = '"';
    buffer->partial_bytes += 2;
    return FARO_OK;
}
