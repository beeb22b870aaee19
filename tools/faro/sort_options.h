/* GNU sort's options, with its rules for repeating and combining them. */
#ifndef FARO_SORT_OPTIONS_H
#define FARO_SORT_OPTIONS_H

#include "options.h"
#include "record/gnu_key.h"

enum sort_check {
    CHECK_NONE,
    CHECK_DIAGNOSE,
    CHECK_QUIET,
};

struct sort_settings {
    unsigned flags; /* the global ordering letters */
    struct gnu_key *keys;
    size_t key_count;
    enum sort_check check;
    bool merge, stable, unique;
    const char *output, *files0_from, *random_source, *compress_program;
    /* A bad word for --sort or --check is kept for later, as GNU sort gives it a status of its own.
     */
    struct failure bad_word;
};

extern const struct option_spec sort_options[];
/* The shared options that GNU sort has too. */
extern const char *const sort_favoured_options[];
/* Takes the old +POS [-POS] for a key. */
operand_fn sort_claim_obsolete_key;

/* Frees the keys. */
void sort_settings_free(void *settings);

#endif
