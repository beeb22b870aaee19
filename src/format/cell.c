#include "format/cell.h"

#include <stdio.h>

#include "format/decimal.h"

/* Advice on number formats is given only for text up to this size. */
#define TRIED_BYTES 64

static const struct {
    const char *example;
    uint8_t point;
    const char *groups[4]; /* what may stand between the thousands */
} number_formats[NUMBER_FORMATS] = {
    [NUMBERS_PLAIN] = {"", '.', {NULL}},
    [NUMBERS_COMMA_POINT] = {"1,234.5", '.', {","}},
    [NUMBERS_POINT_COMMA] = {"1.234,5", ',', {"."}},
    [NUMBERS_SPACE_COMMA] = {"1 234,5", ',', {" ", "\u00a0", "\u202f"}},
    [NUMBERS_SPACE_POINT] = {"1 234.5", '.', {" ", "\u00a0", "\u202f"}},
    [NUMBERS_APOSTROPHE_POINT] = {"1'234.5", '.', {"'", "\u2019"}},
};

const char *number_format_example(enum number_format numbers)
{
    return number_formats[numbers].example;
}

faro_status format_set_numbers(struct format *format, const char *example)
{
    for (format->numbers = 0; format->numbers < NUMBER_FORMATS; format->numbers++)
        if (strcmp(example, number_format_example(format->numbers)) == 0)
            return FARO_OK;
    format->numbers = NUMBERS_PLAIN;
    return fail(FARO_E_ARGUMENT,
                "{number-format}: '%s' is unknown; give 1,234.5, 1.234,5, '1 234,5', '1 234.5' or "
                "\"1'234.5\"",
                example);
}

faro_status format_add_null(struct format *format, const char *text)
{
    size_t size = strlen(text) + 1;
    if (cell_is_null(format, bytes_of_string(text)))
        return FARO_OK;
    if (size > sizeof format->nulls - format->null_bytes)
        return fail(FARO_E_LIMIT, "the texts of {null} may take %zu bytes together; give fewer",
                    sizeof format->nulls);
    memcpy(format->nulls + format->null_bytes, text, size);
    format->null_bytes += size;
    return FARO_OK;
}

bool cell_is_null(const struct format *format, struct bytes value)
{
    for (size_t at = 0; at < format->null_bytes;) {
        struct bytes null = bytes_of_string(format->nulls + at);
        if (bytes_equal(value, null))
            return true;
        at += null.size + 1;
    }
    return false;
}

void cells_mark_nulls(const struct format *format, struct field *fields, size_t count)
{
    for (struct field *field = fields; field < fields + count; field++) {
        uint8_t room[ESCAPE_BYTES * sizeof format->nulls];
        bool quoted = field->type == FIELD_QUOTED || field->type == FIELD_STRING;
        struct bytes value = field->raw;
        if (field_is_null(field) || value.size > sizeof room)
            continue;
        if (field->escaped)
            value = (struct bytes){room, field_unescape(field, room)};
        else if (quoted)
            value = (struct bytes){value.data + 1, value.size - 2};
        if (!cell_is_null(format, value))
            continue;
        if (field->type == FIELD_QUOTED && !field->escaped)
            field->raw = value;
        field->type = FIELD_NULL;
        field->escaped = false;
    }
}

bool cell_is_na(struct bytes text)
{
    static const char *const marks[] = {"NA", "N/A", "#N/A", "NULL", "\\N"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (loosely_equal(text, bytes_of_string(marks[i])))
            return true;
    return false;
}

/* The size of the separator that `text` starts with, or 0. */
static size_t group_separator_size(enum number_format numbers, struct bytes text)
{
    for (const char *const *group = number_formats[numbers].groups; *group; group++)
        if (bytes_start_with(text, bytes_of_string(*group)))
            return strlen(*group);
    return 0;
}

/* Where a whole part ends. Its last group has three digits; in India, those before have two. */
static const uint8_t *end_of_whole(enum number_format numbers, const uint8_t *at,
                                   const uint8_t *end)
{
    struct bytes first = take_digits(&at, end);
    const uint8_t *whole_end = at;
    if (!first.size || first.size > 3 || *first.data == '0')
        return whole_end;
    for (size_t gap; (gap = group_separator_size(numbers, (struct bytes){at, end - at}));) {
        at += gap;
        size_t digits = take_digits(&at, end).size;
        if (digits == 3)
            whole_end = at;
        else if (digits != 2)
            break;
    }
    return whole_end;
}

bool number_make_plain(enum number_format numbers, struct bytes text, uint8_t *out, size_t *size)
{
    const uint8_t *whole = without_leading_blanks(text).data, *end = text.data + text.size;
    whole += whole < end && (*whole == '-' || *whole == '+');
    const uint8_t *rest = end_of_whole(numbers, whole, end);
    uint8_t point = number_formats[numbers].point;
    if (rest < end && *rest == '.' && point != '.')
        return false;
    *size = 0;
    for (const uint8_t *at = text.data; at < end; at++)
        if (at < whole || at >= rest || is_digit(*at))
            out[(*size)++] = at == rest && *at == point ? '.' : *at;
    return true;
}

unsigned number_formats_reading(struct bytes text)
{
    unsigned formats = 0;
    uint8_t room[TRIED_BYTES];
    struct bytes plain = {room, 0};
    struct decimal number;
    if (text.size > sizeof room || decimal_parse(text, &number) != DECIMAL_TEXT)
        return 0;
    for (enum number_format numbers = NUMBERS_PLAIN + 1; numbers < NUMBER_FORMATS; numbers++)
        if (number_make_plain(numbers, text, room, &plain.size) &&
            decimal_parse(plain, &number) == DECIMAL_NUMBER)
            formats |= 1U << numbers;
    return formats;
}

static struct short_text number_format_option(enum number_format numbers)
{
    struct short_text option;
    const char *example = number_format_example(numbers);
    const char *quote = strchr(example, ' ') ? "'" : strchr(example, '\'') ? "\"" : "";
    text_print(option.text, sizeof option.text, "{number-format %s%s%s}", quote, example, quote);
    return option;
}

struct short_text number_formats_advice(unsigned formats)
{
    enum number_format first = __builtin_ctz(formats);
    struct short_text advice = number_format_option(first);
    /* Formats with the same point would give the same value. */
    for (enum number_format other = first + 1; other < NUMBER_FORMATS; other++) {
        if (formats >> other & 1 && number_formats[other].point != number_formats[first].point) {
            size_t used = strlen(advice.text);
            snprintf(advice.text + used, sizeof advice.text - used, " or %.32s",
                     number_format_option(other).text);
            break;
        }
    }
    return advice;
}

struct short_text cell_advice(struct bytes text)
{
    struct short_text advice = {"mend it"};
    unsigned formats = number_formats_reading(text);
    if (formats)
        text_print(advice.text, sizeof advice.text, "read it with %.80s",
                   number_formats_advice(formats).text);
    else if (strlen(quoted_text(text).text) <= 48 && !memchr(text.data, '\'', text.size))
        text_print(advice.text, sizeof advice.text,
                   "mend it, say {null %.48s} if it means no value", quoted_text(text).text);
    return advice;
}
