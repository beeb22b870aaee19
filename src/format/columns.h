/*
 * Columns as users name them, bound to a format and a header, and picked from records in one pass.
 *
 * A list is COL[:FLAGS],... where COL is a number from 1, a header name, a path in JSON or in a
 * typed row, or OFFSET+LENGTH in a binary record. Once built, a `struct columns` may be shared
 * between threads.
 */
#ifndef FORMAT_COLUMNS_H
#define FORMAT_COLUMNS_H

#include "format/byte_masks.h"
#include "format/fields.h"
#include "format/json.h"

#define COLUMNS_MAX JSON_PATHS_MAX

struct column {
    char *name;    /* as the header spells it, or else as the user did, without quotes */
    char *flags;   /* the letters after the colon, unchecked; "" if none */
    size_t index;  /* lines and CSV: the field, from 0; typed rows: the node; binary: the offset */
    size_t length; /* binary formats */
};

/* Set `format`, perhaps `input_is_empty`, and zero the rest. */
struct columns {
    struct format format;
    bool input_is_empty; /* not even a header: any name will do, as nothing will be picked */
    size_t count;
    struct column at[COLUMNS_MAX];
    /* Private. */
    struct json_path paths[COLUMNS_MAX];
    uint8_t by_index[COLUMNS_MAX];
};

/* Whether `list` has a column that is not a number, so that lines must have a header. */
bool columns_are_named(const char *list);

/* Cuts the first COL[:FLAGS] off a list, which is NULL after the last. */
struct bytes columns_take_item(const char **list);

/*
 * Appends the columns of `list`; one may come twice. `header` is the whole header record, without
 * a byte-order mark, or is empty if there is none. It needs no slack and is not kept.
 */
faro_status columns_add(struct columns *columns, const char *list, struct bytes header);
/* Also after a failure. */
void columns_free(struct columns *columns);

/*
 * Sets fields[i] to column i of a whole record, which is followed by SLACK_BYTES. Fails, naming
 * no place, if the record is too short or is not JSON. A JSON path that leads nowhere is missing,
 * and a null cell is FIELD_NULL.
 */
faro_status columns_pick(const struct columns *columns, struct bytes record, struct field *fields);

/* columns_pick() for any row of lines or CSV, one field at a time. */
faro_status split_columns_slowly(const struct columns *columns, struct bytes record,
                                 struct field *fields);

/*
 * The fast path, for columns that end within the first 64 bytes of a row without quotes there.
 * Otherwise it returns false. `count` is columns->count, perhaps as a constant.
 */
static ALWAYS_INLINE bool split_columns_quickly(const struct columns *columns, size_t count,
                                                struct bytes record, struct field *fields)
{
    const struct format *format = &columns->format;
    struct bytes row = format_content(format, record);
    uint64_t within = low_bits(row.size);
    if (format->lines > 1 || (format->kind == FORMAT_CSV && (match64(row.data, '"') & within)))
        return false;
    uint64_t stops = (match64(row.data, format->separator) & within) | (within + 1);
    uint64_t starts = stops << 1 | 1;
    size_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        size_t column = count == 1 ? 0 : columns->by_index[i];
        for (size_t index = MIN(columns->at[column].index, 64); passed < index; passed++) {
            stops &= stops - 1;
            starts &= starts - 1;
        }
        if (!stops)
            return false;
        size_t start = __builtin_ctzll(starts), stop = __builtin_ctzll(stops);
        field_set_plain(&fields[column], row.data + start, stop - start);
    }
    return true;
}

/*
 * For a single column, whose field can then stay in registers. Quotes with no escape between them
 * are dropped here, so that callers take their fast path for plain fields.
 */
static ALWAYS_INLINE faro_status split_column(const struct columns *columns, struct bytes record,
                                              struct field *field)
{
    if (LIKELY(split_columns_quickly(columns, 1, record, field)))
        return FARO_OK;
    struct field found;
    TRY(split_columns_slowly(columns, record, &found));
    bool only_quoted = found.type == FIELD_QUOTED && !found.escaped;
    *field = only_quoted ? plain_field(field_unquoted(&found)) : found;
    return FARO_OK;
}

#endif
