/*
 * A join's keys: the two sides' columns, bound so that rows match exactly when their encoded keys
 * are equal. No strategy needs to know about nulls or flags.
 *
 * The usual encoding would let null match null. So keys of JSON or typed rows, or with the option
 * "null", are *checked*: one with a null or missing column gets one more byte, its side, and then
 * equals no key of the other side.
 */
#ifndef OPS_JOIN_JOIN_KEY_H
#define OPS_JOIN_JOIN_KEY_H

#include "ops/join/settings.h"

struct join_key {
    struct key_spec *spec;         /* NULL for an input with neither header nor records */
    const struct columns *columns; /* NULL then too, and for a whole record */
    bool checked;
    uint8_t empty[2 * COLUMNS_MAX]; /* the key of a row whose key columns are all empty */
    size_t empty_size;              /* or 0 if that is not worth a warning */
};

/* `keys` starts as zeroes, and is closed after a failure too. */
faro_status join_keys_open(struct input *const inputs[2], struct join_key keys[2]);
void join_keys_close(struct join_key keys[2]);

/* A checked key, in place of all that `buffer` held, from the fields of `key->columns`. */
faro_status join_key_check(const struct join_key *key, enum join_side side,
                           const struct field *fields, struct key_buffer *buffer,
                           struct bytes *encoded);

/*
 * JSON has no header to check a name against, so a misspelled one shows only at the input's end.
 * `met` has a bit for each column that some record had.
 */
faro_status join_key_check_met(const struct join_key *key, const struct input *input, uint64_t met);

static inline bool input_is_blank(const struct input *input)
{
    return !input->format.schema && !input->header.size && !input->first.size;
}

#endif
