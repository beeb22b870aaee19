/*
 * Columns as users name them, bound to a format and a header, and picked from records in one pass.
 *
 * A list is COL[:FLAGS],... where COL is a number from 1, a header name, a JSON path, or
 * OFFSET+LENGTH in a binary record. Once built, a `struct columns` may be shared between threads.
 */
#ifndef FORMAT_COLUMNS_H
#define FORMAT_COLUMNS_H

#include "format/json.h"

#define COLUMNS_MAX JSON_PATHS_MAX

struct column {
    char *name;    /* as the header spells it, or else as the user did, without quotes */
    char *flags;   /* the letters after the colon, unchecked; "" if none */
    size_t index;  /* lines and CSV: the field, from 0; binary formats: the offset */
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
 * and a cell that the format calls null is FIELD_NULL.
 */
faro_status columns_pick(const struct columns *columns, struct bytes record, struct field *fields);

#endif
