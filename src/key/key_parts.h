/* The inside of a key spec, which key_spec.c builds and key.c reads. */
#ifndef KEY_KEY_PARTS_H
#define KEY_KEY_PARTS_H

#include "format/columns.h"
#include "key/gnu_key.h"
#include "key/key_rules.h"
#include "key/plain_keys.h"
#include "sort/order.h"

enum key_source {
    KEY_FROM_RECORD,
    KEY_FROM_COLUMNS,
    KEY_FROM_GNU,
};

enum part_kind {
    PART_TEXT,
    PART_FORMATTED, /* text, with numbers that are not written plainly */
    PART_JSON,      /* its type comes first; so too for text that may be null */
    PART_BYTES,     /* always of one length, so that it needs no escapes and no end */
    PART_CELLS,     /* of a typed row: all of it, or a struct, a list or a map */
};

struct key_part {
    enum part_kind kind;
    unsigned flags;       /* KEY_REVERSE means that the encoding is flipped */
    const char *name;     /* for errors under KEY_NUMERIC; NULL reads text as GNU does */
    struct gnu_key place; /* for KEY_FROM_GNU */
    uint32_t node;        /* of a typed row */
    bool is_binary; /* a typed row's scalar needs no text, as the flags ask for its own order */
    struct value_list *list;      /* under KEY_LISTED */
    struct spark_type spark_type; /* under HASH_SPARK */
};

struct key_spec {
    enum key_source source;
    struct columns columns; /* holds the format, whatever the source */
    struct order order;
    int separator; /* for KEY_FROM_GNU */
    uint64_t salt;
    uint8_t na; /* the key of NA under the flag n */
    bool null_is_empty;
    struct plain_key plain;
    struct key_rules *rules; /* or NULL */
    enum key_hash hash;
    char *description, *by, *hash_name;
    size_t part_count;
    struct key_part parts[];
};

static inline const char *spec_date_format(const struct key_spec *spec)
{
    return spec->rules ? spec->rules->date_format : NULL;
}

#endif
