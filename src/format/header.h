/* Finds a column by its name in a header, or explains why it cannot. */
#ifndef FORMAT_HEADER_H
#define FORMAT_HEADER_H

#include "format/format.h"

/* The values of a header's fields. */
struct header_names {
    const struct format *format; /* NULL if the names are a schema's */
    struct bytes record;
    struct bytes *names;
    size_t count;
};

/* Keeps both arguments. An empty `record` has no names. */
faro_status header_names_read(const struct format *format, struct bytes record,
                              struct header_names *header);
void header_names_free(struct header_names *header);

/* The one name that is equal, or else the one that differs only in case and surrounding blanks. */
faro_status header_names_find(const struct header_names *header, struct bytes name, size_t *index);
/* Fails, saying that `column` is not there, what is there, and what may have gone wrong. */
faro_status header_names_refuse(const struct header_names *header, struct bytes column);

/* As it is typed after -t. */
struct short_text separator_argument(uint8_t separator);
/* "; the line has ';' ..." if it seems to be split at the wrong byte, or else "". */
struct short_text separator_advice(const struct format *format, struct bytes record);

#endif
