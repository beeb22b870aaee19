/* One field of a record, in any format. */
#ifndef FORMAT_FIELD_H
#define FORMAT_FIELD_H

#include "format/scalar.h"

/* JSON's types come first, in the order in which they sort. */
enum field_type {
    FIELD_MISSING,
    FIELD_NULL,
    FIELD_FALSE,
    FIELD_TRUE,
    FIELD_NUMBER,
    FIELD_STRING,
    FIELD_ARRAY,
    FIELD_OBJECT,
    FIELD_PLAIN,   /* of the other formats: the raw bytes are the value */
    FIELD_QUOTED,  /* of CSV */
    FIELD_WRAPPED, /* a FASTA sequence: its line ends are no part of its value */
    FIELD_SCALAR,  /* of a typed row, in binary; its strings are FIELD_PLAIN */
    FIELD_CELLS,   /* of a typed row: the cells of a struct, a list or a map */
};

struct field {
    struct bytes raw; /* as it was written, quotes and all; empty when missing */
    enum field_type type;
    bool escaped;              /* dropping the outer quotes is not enough to get the value */
    uint8_t escape;            /* the format's, if FIELD_QUOTED */
    struct scalar_type scalar; /* if FIELD_SCALAR */
};

static inline struct field plain_field(struct bytes value)
{
    return (struct field){.raw = value, .type = FIELD_PLAIN};
}

/* For hot loops: gcc builds plain_field() on the stack, and stalls on reading it back whole. */
static ALWAYS_INLINE void field_set_plain(struct field *field, const uint8_t *data, size_t size)
{
    *field = (struct field){.raw.data = data, .type = FIELD_PLAIN};
    field->raw.size = size;
}

static inline bool field_is_null(const struct field *field)
{
    return field->type <= FIELD_NULL;
}

#endif
