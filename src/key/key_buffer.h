/* The memory in which keys are encoded. */
#ifndef KEY_KEY_BUFFER_H
#define KEY_KEY_BUFFER_H

#include "format/columns.h"

/* Suspicious values in one column, in the keys made since a caller last cleared this. */
struct key_note {
    uint32_t missing;      /* JSON records that lack it */
    uint32_t grouped;      /* numbers such as 1,234.5, of which g or h read only the start */
    uint8_t wrong_formats; /* the set of number formats that would not read them all */
};

/* Set `budget` and zero the rest. */
struct key_buffer {
    struct budget *budget;
    struct region keys;
    size_t used;           /* of `keys`; the caller may lower it */
    struct region spare;   /* for a value that has been unquoted or filtered */
    struct region scratch; /* for what is made of that in turn */
    struct key_note notes[COLUMNS_MAX];
};

/* Leaves the notes. */
static inline void key_buffer_free(struct key_buffer *buffer)
{
    region_free(&buffer->keys);
    region_free(&buffer->spare);
    region_free(&buffer->scratch);
    buffer->used = 0;
}

#endif
