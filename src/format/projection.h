/* Keeps some of a record's columns, in a given order: of lines, CSV, JSON Lines or typed rows. */
#ifndef FORMAT_PROJECTION_H
#define FORMAT_PROJECTION_H

#include "format/columns.h"
#include "format/row_schema.h"

/* Starts as zeroes. It does not move once it is open, and may then be shared between threads. */
struct projection {
    struct columns columns; /* as they are found in the records that it is given */
    struct format format;   /* of the records that it makes */

    /* Private. */
    struct row_schema schema;
    struct record_buffer labels; /* in JSON: each member's name, with its quotes and colon */
};

/* `list` and `header` are as for columns_add(). Close it after a failure too. */
faro_status projection_open(struct projection *projection, const struct format *format,
                            const char *list, struct bytes header, bool input_is_empty,
                            struct budget *budget);
void projection_close(struct projection *projection);

/*
 * Adds what is kept of `record` to the partial value of `out`, and fails as columns_pick() does.
 * In JSON, it sets bit i of *found if the record has column i.
 */
faro_status projection_put(const struct projection *projection, struct bytes record,
                           struct record_buffer *out, uint64_t *found);

/* Where it keeps a column of `others`, which are bound to the same records; or SIZE_MAX. */
size_t projection_find(const struct projection *projection, const struct columns *others,
                       size_t column);

#endif
