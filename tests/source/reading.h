/* Reads a whole input through a team of batch readers, and checks that their batches fit together.
 */
#ifndef TESTS_SOURCE_READING_H
#define TESTS_SOURCE_READING_H

#include <stdio.h>

#include "source/batch_reader.h"
#include "support/support.h"

#define OPERANDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define TEXTS(text) ((struct text_list){(const char *[]){text}, 1})

struct reading {
    /* What to do. Only `input` is needed. */
    struct input *input;
    size_t memory_bytes; /* of each reader; default: its share of the job's */
    size_t extra_bytes;  /* for each record */
    bool sequential;     /* check the serial numbers too */
    bool resumed;        /* any operand may be under way already */
    unsigned stop_after; /* batches, in each reader */
    const char *reject;  /* a record that starts so is blamed */

    /* What came. reading_free() ends it. */
    char *text; /* the records in input order, and a NUL */
    size_t size;
    uint64_t records;
    size_t batches;
    size_t peak_bytes; /* of the budget, with the extra bytes */
};

faro_status reading_run(struct reading *reading);
void reading_free(struct reading *reading);

/* `operands` ends with NULL. */
faro_status open_operands(struct job *job, const char *const *operands,
                          struct input_options options, struct input **input);

#endif
