/* What a cell's text stands for: no value, or a number as people write it. */
#ifndef FORMAT_CELL_H
#define FORMAT_CELL_H

#include "format/ascii.h"
#include "format/fields.h"

/* For --null and --number-format. */
faro_status format_add_null(struct format *format, const char *text);
faro_status format_set_numbers(struct format *format, const char *example);
/* What format_set_numbers() takes, or "" for plain numbers. */
const char *number_format_example(enum number_format numbers);

bool cell_is_null(const struct format *format, struct bytes value);
/* Makes FIELD_NULL of the fields that the format calls null. `raw` keeps their spelling. */
void cells_mark_nulls(const struct format *format, struct field *fields, size_t count);
/* NA, N/A, NULL and the like, which are null wherever a number is expected. */
bool cell_is_na(struct bytes text);

/*
 * Copies `text` to `out`, which may be the same, with the number at its start made plain: 1.234,5
 * becomes 1234.5. If the number has a '.' that the format does not allow, it writes nothing and
 * returns false.
 */
bool number_make_plain(enum number_format numbers, struct bytes text, uint8_t *out, size_t *size);

/* A set of number formats, a bit each. */
#define NUMBER_FORMATS_ALL ((1U << NUMBER_FORMATS) - (1U << NUMBERS_PLAIN) - 1)
/* For text that is no plain number: the formats that read it. */
unsigned number_formats_reading(struct bytes text);
/* "--number-format 1,234.5", for each of a set that is not empty. */
struct short_text number_formats_advice(unsigned formats);
/* How to have `text` read where a number is wanted: by a number format, or else as null. */
struct short_text cell_advice(struct bytes text);

static inline enum nonfinite field_nonfinite(const struct field *field)
{
    if (field->type == FIELD_SCALAR)
        return scalar_nonfinite(field->scalar, field->raw);
    if (field->type != FIELD_NUMBER || is_digit(field->raw.data[field->raw.size - 1]))
        return FINITE;
    uint8_t first = *field->raw.data;
    return first == 'N' ? NOT_A_NUMBER : first == '-' ? MINUS_INFINITY : PLUS_INFINITY;
}

#endif
