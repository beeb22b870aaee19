/* Prints typed rows as CSV or JSON Lines. docs/commands.md says how each value is spelled. */
#ifndef FORMAT_ROW_TEXT_H
#define FORMAT_ROW_TEXT_H

#include "format/fields.h"
#include "format/row_schema.h"

/* Set the first two and zero the rest. Once it is open, it may be shared between threads. */
struct row_text {
    const struct row_schema *schema;
    struct format format;

    size_t growth; /* a row's text has at most about this many times the row's bytes */
    /* Private. */
    struct record_buffer labels; /* each node's name in JSON, with its quotes and colon */
};

/* What one thread needs for nested values. Starts as zeroes. */
struct row_text_space {
    struct region cursors;
    struct record_buffer json;
};

/* Close it after a failure too. */
faro_status row_text_open(struct row_text *text, struct budget *budget);
void row_text_close(struct row_text *text);
void row_text_space_free(struct row_text_space *space);

/* Each adds a whole line to the partial value of `out`, which is empty. JSON has no header. */
faro_status row_text_put_header(const struct row_text *text, struct record_buffer *out);
faro_status row_text_put(const struct row_text *text, struct bytes row,
                         struct row_text_space *space, struct record_buffer *out);

#endif
