/*
 * A schema of typed rows as Arrow sees it: a tree of fields, one for each array of a batch.
 *
 * A node with a description has the type that it came with. Any other gets the one that pyarrow
 * gives such a column of Parquet. Once made, the fields may be shared.
 */
#ifndef FORMAT_ARROW_FIELDS_H
#define FORMAT_ARROW_FIELDS_H

#include "format/arrow/type.h"

/* A repeated node that is in no list stands for two fields. */
#define ARROW_DEPTH_MAX (2 * ROW_DEPTH_MAX)

struct arrow_field {
    const char *name;
    struct arrow_description description;
    struct arrow_type type; /* of a dictionary: its values' */
    uint8_t index_width;    /* of a dictionary, else 0 */
    bool index_is_signed, is_nullable;

    uint8_t definition;  /* the least level at which it is not null */
    uint8_t lists_above; /* a value that repeats at a deeper level adds no slot to it */
    uint32_t node, first_leaf;
    uint32_t parent, place, child_count, end; /* numbered depth first, as nodes are */
    char format[24];                          /* for a node without a description */
};

/* Starts as zeroes. The first field is the batch itself. */
struct arrow_fields {
    const struct row_schema *schema;
    struct arrow_field *at;
    uint32_t count;
    uint32_t *of_leaves;
};

/* Close them after a failure too. */
faro_status arrow_fields_open(struct arrow_fields *fields, const struct row_schema *schema);
void arrow_fields_close(struct arrow_fields *fields);

/* Lists the fields from a leaf's column down to the leaf. Returns how many. */
size_t arrow_fields_path(const struct arrow_fields *fields, uint32_t leaf,
                         const struct arrow_field *path[ARROW_DEPTH_MAX]);
/* Puts the field's name before the present message. */
faro_status arrow_field_blame(const struct arrow_fields *fields, const struct arrow_field *field,
                              faro_status status);

static inline bool arrow_field_is_ordered(const struct arrow_field *field)
{
    return field->index_width && field->description.flags & ARROW_FLAG_DICTIONARY_ORDERED;
}

#endif
