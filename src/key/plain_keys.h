/*
 * A shortcut for the commonest keys: a few whole fields, each plain text or a whole number, that
 * end within a record's first 64 bytes. Its loops make no calls and keep their state in registers.
 * They stop at a record that needs more, which key.c then takes.
 */
#ifndef KEY_PLAIN_KEYS_H
#define KEY_PLAIN_KEYS_H

#include "base/records.h"
#include "format/format.h"

#define PLAIN_PARTS_MAX 4
/* The most that one part adds to a key. */
#define PLAIN_PART_BYTES 64

enum plain_split {
    PLAIN_WHOLE, /* the record is one field */
    PLAIN_AT_SEPARATORS,
    PLAIN_AT_COMMAS, /* of CSV: the same, unless there is a quote */
    PLAIN_AT_BLANKS, /* GNU's fields, which begin with their blanks */
};

struct plain_key {
    unsigned part_count; /* 0 if the spec has no shortcut */
    enum plain_split split;
    uint8_t separator;
    bool drops_cr; /* a CR before the terminator is no part of the record */
    struct plain_part {
        uint8_t field;
        bool numeric;
        bool reversed; /* only if numeric */
    } parts[PLAIN_PARTS_MAX];
};

/* Built once for each kind of processor. Both return how many records they have done. */
struct plain_kernel {
    /* Appends to the `used` bytes of `keys`, which has room for all. */
    uint32_t (*encode)(const struct plain_key *key, const struct records *records, uint8_t *keys,
                       size_t used, uint32_t *key_ends);
    /* For a key of one part, which is text. */
    uint32_t (*partition)(const struct plain_key *key, const struct records *records,
                          uint32_t partition_count, uint32_t *partitions);
};

extern const struct plain_kernel plain_kernel_portable, plain_kernel_avx2;

#endif
