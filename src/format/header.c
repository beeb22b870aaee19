#include "format/header.h"

#include <stdio.h>
#include <stdlib.h>

#include "format/ascii.h"
#include "format/fields.h"

/* Leaves room in a message for the place and the advice. */
#define NAME_LIST_BYTES 480

faro_status header_names_read(const struct format *format, struct bytes record,
                              struct header_names *header)
{
    *header = (struct header_names){.format = format, .record = record};
    if (!record.size)
        return FARO_OK;
    /* One allocation holds the names, their bytes, and a copy of the record with its slack. */
    size_t most = 1;
    for (size_t at = 0; at < record.size; at++)
        most += record.data[at] == format->separator || record.data[at] == format->terminator;
    header->names = calloc(1, most * sizeof *header->names + 2 * record.size + SLACK_BYTES);
    if (!header->names)
        return fail_memory();
    uint8_t *values = (uint8_t *)(header->names + most);
    record.data = memcpy(values + record.size, record.data, record.size);

    struct field_cursor cursor = fields_of(format, record);
    for (struct field field; fields_next(&cursor, &field);) {
        struct bytes name = field.raw;
        if (field.type == FIELD_QUOTED) {
            name = (struct bytes){values, field_unescape(&field, values)};
            values += name.size;
        }
        header->names[header->count++] = name;
    }
    return FARO_OK;
}

void header_names_free(struct header_names *header)
{
    free(header->names);
}

faro_status header_names_find(const struct header_names *header, struct bytes name, size_t *index)
{
    if (!header->count)
        return fail(FARO_E_ARGUMENT,
                    "column %s is a name, but the input has no header; give its number, from 1, "
                    "or use {header}",
                    quoted_text(name).text);
    for (int exact = 1; exact >= 0; exact--) {
        bool found = false;
        for (size_t i = 0; i < header->count; i++) {
            if (!(exact ? bytes_equal : loosely_equal)(header->names[i], name))
                continue;
            if (found)
                return fail(
                    FARO_E_INPUT,
                    "column %s is ambiguous: it could be column %zu or %zu; give its number",
                    quoted_text(name).text, *index + 1, i + 1);
            found = true;
            *index = i;
        }
        if (found)
            return FARO_OK;
    }
    return header_names_refuse(header, name);
}

struct short_text separator_argument(uint8_t separator)
{
    if (separator == '\t')
        return short_text_of("$'\\t'");
    return quoted_text((struct bytes){&separator, 1});
}

struct short_text separator_advice(const struct format *format, struct bytes record)
{
    struct short_text advice = {""};
    uint8_t other = fields_other_separator(format, record);
    if (other == ',' && format->kind == FORMAT_LINES)
        return short_text_of("; the separator seems to be ',': try {format csv}");
    if (other == '\t')
        return short_text_of("; the separator seems to be a tab: try {field-separator $'\\t'}");
    if (other)
        text_print(advice.text, sizeof advice.text,
                   "; the separator seems to be '%c': try {field-separator '%c'}", other, other);
    return advice;
}

static struct short_text header_advice(const struct header_names *header)
{
    if (!header->format)
        return short_text_of("");
    struct bytes line = format_content(header->format, header->record);
    if (line.size && *line.data == '{')
        return short_text_of("; that seems to be JSON: try {format jsonl}");
    struct short_text advice = separator_advice(header->format, line);
    if (*advice.text)
        return advice;
    if (header->format->kind == FORMAT_LINES && line.size && *line.data == '"')
        return short_text_of(
            "; if the fields are quoted, try {format csv} {field-separator $'\\t'}");
    size_t named = 0;
    for (size_t i = 0; i < header->count; i++)
        named += header->names[i].size > 0;
    if (line.size && *line.data == '#')
        return short_text_of("; if that is a comment above the header, add {comment '#'}");
    if (named <= 1)
        return short_text_of("; if that is a title above the header, add {skip-lines 1}");
    return advice;
}

faro_status header_names_refuse(const struct header_names *header, struct bytes column)
{
    char list[NAME_LIST_BYTES + 2 * sizeof(struct short_text)] = "";
    size_t used = 0, listed = 0;
    for (; listed < header->count && used < NAME_LIST_BYTES; listed++)
        used += snprintf(list + used, sizeof list - used, "%s%s", listed ? ", " : "",
                         quoted_text(header->names[listed]).text);
    if (listed < header->count)
        snprintf(list + used, sizeof list - used, " and %zu more", header->count - listed);
    return fail(FARO_E_INPUT, "no column %s; the %s has %s%s", quoted_text(column).text,
                header->format ? "header" : "schema", list, header_advice(header).text);
}
