/* Random command lines and inputs for sort, made from a seed, that aim at GNU sort's corners. */
#ifndef TESTS_GNU_CASE_H
#define TESTS_GNU_CASE_H

#include "support/support.h"

#define CASE_WORDS 64

/* Arguments, ending with NULL. All zeroes is none. */
struct words {
    char *items[CASE_WORDS + 1];
    size_t count;
};

void words_add(struct words *words, const char *format, ...) PRINTF_LIKE(2);
void words_append(struct words *words, const struct words *more);
void words_free(struct words *words);

struct gnu_case {
    struct words order; /* the options that decide how lines compare */
    struct words mode;  /* -m, -c, -u ... */
    struct words files; /* which gnu_case_make() has written */
    bool presorted;     /* the files should be put in `order` first */
    bool large;         /* enough to spill under the least budget */
};

/* `for_locale` adds accents, other scripts, and the numbers and months of other countries. */
void gnu_case_make(struct gnu_case *sample, bool for_locale, uint64_t *seed);
void gnu_case_free(struct gnu_case *sample);

#endif
