/* A hash table that finds a string among the values of a record buffer, which are all different. */
#ifndef KEY_STRING_INDEX_H
#define KEY_STRING_INDEX_H

#include "base/record_buffer.h"

#define STRING_ABSENT UINT32_MAX

/* Starts as zeroes. Its owner frees `slots`. Threads may share it while none adds to it. */
struct string_index {
    struct region slots; /* open addressing: a string's ordinal plus 1, or 0 */
    size_t slot_count;
};

/* The string's ordinal in `strings`, or STRING_ABSENT. */
uint32_t string_index_find(const struct string_index *index, const struct record_buffer *strings,
                           struct bytes string);
/* Appends a string that is absent. After a failure, both are as they were. */
faro_status string_index_add(struct string_index *index, struct record_buffer *strings,
                             struct bytes string);

#endif
