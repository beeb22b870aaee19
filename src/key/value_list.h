/* The list of --order: values, and the place of each. Once read, it may be shared by threads. */
#ifndef KEY_VALUE_LIST_H
#define KEY_VALUE_LIST_H

#include "key/string_index.h"

/* Starts as zeroes. */
struct value_list {
    struct record_buffer values; /* in order, without repeats */
    struct string_index index;
    uint64_t digest; /* of the values and their order, however the file spelled them */
    _Atomic bool has_found, has_missed;
};

/* Takes the first field of each line of the file. Fails if that needs over `most_bytes`. */
faro_status value_list_read(struct value_list *list, const char *path, struct budget *budget,
                            size_t most_bytes);
/* Also after a failure. */
void value_list_free(struct value_list *list);
size_t value_list_bytes(const struct value_list *list);

/* Whether `value` is listed. Its place counts from 0. Sets `has_found` or `has_missed`. */
bool value_list_find(struct value_list *list, struct bytes value, uint32_t *place);

#endif
