/* The operands of one input, as its caller has named them. */
#ifndef SOURCE_OPERAND_LIST_H
#define SOURCE_OPERAND_LIST_H

#include "source/spooled_bytes.h"

/* A join has 23 bits for an operand's number. */
#define OPERANDS_MAX 8000000

/* A path, or else a descriptor, a function or a stream, for which `name` stands in. */
struct operand_origin {
    const char *name;
    int fd; /* or -1 */
    faro_read_fn *read;
    void *context;
    struct ArrowArrayStream *stream;
};

/* All zeroes is an empty list. Once `items` has a job, a long list moves to a temporary file. */
struct operand_list {
    size_t count;
    char *first_name;
    struct spooled_bytes items;
};

/* Fails if `count` operands leave no room for another. */
faro_status operand_check_room(size_t count);

/* Copies the name. */
faro_status operand_list_add(struct operand_list *list, const struct operand_origin *origin);
/* Fills an empty list from a file, or "-", in which a NUL ends each path, as find -print0 does. */
faro_status operand_list_read(struct operand_list *list, struct job *job, const char *path);
void operand_list_free(struct operand_list *list);

typedef faro_status operand_visit_fn(void *context, const struct operand_origin *origin);

/* Visits the operands in order, and also those that `visit` adds. */
faro_status operand_list_each(const struct operand_list *list, operand_visit_fn *visit,
                              void *context);

#endif
