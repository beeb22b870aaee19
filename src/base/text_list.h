/* A growing list of strings. Its owner frees `items`; the strings are borrowed. */
#ifndef BASE_TEXT_LIST_H
#define BASE_TEXT_LIST_H

#include <stdlib.h>

#include "base/status.h"

struct text_list {
    const char **items;
    size_t count;
};

static inline faro_status text_list_add(struct text_list *list, const char *text)
{
    /* The capacity is the count's next power of two. */
    if (!(list->count & (list->count - 1))) {
        const char **items = reallocarray(list->items, MAX(2 * list->count, 1), sizeof *items);
        if (!items)
            return fail_memory();
        list->items = items;
    }
    list->items[list->count++] = text;
    return FARO_OK;
}

#endif
