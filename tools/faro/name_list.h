/* File names from a file in which a NUL ends each, as find -print0 writes them. */
#ifndef FARO_NAME_LIST_H
#define FARO_NAME_LIST_H

#include "base/memory.h"
#include "options.h"

/* Starts as zeroes. */
struct name_list {
    struct text_list names; /* one at least */
    struct region text;
};

/* A `path` of "-" is standard input. Free the list even after a failure. */
faro_status name_list_read(struct name_list *list, struct budget *budget, const char *path);
void name_list_free(struct name_list *list);

#endif
