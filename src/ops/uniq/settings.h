/* What a uniq job has been asked for. */
#ifndef OPS_UNIQ_SETTINGS_H
#define OPS_UNIQ_SETTINGS_H

#include "source/input.h"

struct uniq {
    const char *by, *sort_by;
    uint64_t keep; /* records of each key, from 1 */
    bool last, repeated, ignore_case;
    unsigned dropped_hash_bits; /* for tests, to make long keys collide; below 64 */

    /* Set by the plan. */
    struct input *input;
    struct key_spec *key;  /* a null key is empty */
    struct key_spec *rank; /* from `sort_by`, or NULL */
};

#endif
