/* What a sort is asked for, with the key that comes of it. */
#ifndef OPS_SORT_SETTINGS_H
#define OPS_SORT_SETTINGS_H

#include "key/key.h"

enum sort_check {
    CHECK_NONE,
    CHECK_DIAGNOSE, /* disorder is FARO_E_DISORDER, with a message that names the record */
    CHECK_QUIET,    /* the same, with an empty message */
};

struct sort {
    const char *by;
    unsigned flags;       /* GNU sort's ordering letters */
    struct gnu_key *keys; /* from malloc() */
    size_t key_count;
    int separator; /* for those keys, or GNU_BLANKS if none was given */
    enum sort_check check;
    bool merge, stable, unique;
    bool raw; /* the input is GNU sort's: plain lines */

    /* Set by the operator. */
    struct input *input;
    struct key_spec *key;
};

/* The spec for a batch reader to encode, or NULL when the order needs only the records. */
static inline const struct key_spec *sort_encoded_key(const struct sort *sort)
{
    return key_spec_has_keys(sort->key) ? sort->key : NULL;
}

#endif
