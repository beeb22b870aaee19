/*
 * Keys: what records are compared, grouped and partitioned by.
 *
 * A key is encoded once, into bytes that compare with memcmp. No key is a prefix of another, so
 * more bytes may be appended to one. Keys of two specs with the same description are comparable,
 * whatever their formats and columns. docs/specifications.md has the encoding and the hash.
 *
 * A spec never changes and may be shared between threads; a key buffer belongs to one. Records are
 * whole, and followed by SLACK_BYTES. A failure's message names no place: the caller knows it.
 */
#ifndef KEY_KEY_H
#define KEY_KEY_H

#include "format/columns.h"
#include "key/gnu_key.h"
#include "key/key_buffer.h"
#include "key/key_rules.h"
#include "sort/order.h"

#define KEY_ENCODING_VERSION 1
#define KEY_HASH_NAME "xxh3-64"

struct key_spec;

/* All zeroes makes the whole record the key, less its line end. */
struct key_options {
    const char *by;      /* COL[:FLAGS],... */
    struct bytes header; /* as for columns_add() */
    bool input_is_empty; /* as in struct columns */
    unsigned flags;      /* for the columns that have none of their own, or the whole record */
    uint64_t salt;       /* for R */
    /* For matching JSON with other formats: 17 is "17", and null and missing are "". */
    bool json_as_text;
    /* For a join: 1 or 2. Under the flag n, NA gets a key that the other side's NA does not. */
    uint8_t side;
    /* A key with a column that is missing, null, or NA under n has no bytes. No other is empty. */
    bool null_is_empty;
    struct key_rules *rules; /* optional */
    /* For a join: the specs of the left and the right input. A column has the list of either. */
    const struct key_spec *sides[2];
};

struct gnu_options {
    const struct gnu_key *keys;
    size_t key_count;
    unsigned flags;          /* the global letters */
    int separator;           /* -t, or GNU_BLANKS */
    bool stable;             /* -s or -u: equal keys do not fall back on the whole line */
    uint64_t salt;           /* for R */
    struct key_rules *rules; /* optional */
    struct bytes header;     /* for the names in those */
};

/* Neither keeps a pointer to its arguments, except to the rules. */
faro_status key_spec_open(const struct format *format, const struct key_options *options,
                          struct key_spec **spec);
faro_status key_spec_open_gnu(const struct format *format, const struct gnu_options *options,
                              struct key_spec **spec);
/* Before it is shared: has key_partition() use the hash that the spec's rules name, if any. */
faro_status key_spec_use_hash(struct key_spec *spec);
/* Takes NULL too. */
void key_spec_close(struct key_spec *spec);

/* All zeroes, except for some of GNU's specs. */
struct order key_spec_order(const struct key_spec *spec);
/* False when GNU sorts whole lines: every key is empty, and the order goes by value. */
bool key_spec_has_keys(const struct key_spec *spec);
bool key_spec_null_is_empty(const struct key_spec *spec);
/* For the key's names and raw fields. There are none for a whole record, or for GNU's keys. */
const struct columns *key_spec_columns(const struct key_spec *spec);
/* The flags in force for one of those columns. */
unsigned key_spec_flags(const struct key_spec *spec, size_t column);

/*
 * How values are encoded and hashed, but not where they are found: "text,text:nr", "json",
 * "bytes10", "record". A rule adds its digest after an @. These strings live as long as the spec.
 */
const char *key_spec_description(const struct key_spec *spec);
/*
 * Where they are found, and their flags, as a canonical `by` that needs no header: "3,1:nr",
 * "user.id". It is "" for a whole record, and for GNU's keys.
 */
const char *key_spec_by(const struct key_spec *spec);
/* The hash of key_partition(): KEY_HASH_NAME, "kafka", "hadoop", or such as "spark:int,date". */
const char *key_spec_hash(const struct key_spec *spec);
/* Whether the keys depend on rules, so that the format and key_spec_by() cannot make them again. */
bool key_spec_has_rules(const struct key_spec *spec);

/* One record's key, in place of all that `buffer` held. */
faro_status key_of_record(const struct key_spec *spec, struct bytes record,
                          struct key_buffer *buffer, struct bytes *key);
/* The same, from the key's columns, for a caller that has picked them along with others. */
faro_status key_of_fields(const struct key_spec *spec, const struct field *fields,
                          struct key_buffer *buffer, struct bytes *key);
/* The same after what `buffer` holds. The key ends at buffer->used. */
faro_status key_append_fields(const struct key_spec *spec, const struct field *fields,
                              struct key_buffer *buffer);

/*
 * Appends the records' keys to `buffer`, and sets key_ends[i] to where key i ends. Stops early
 * after the record with which the new keys, and `overhead_bytes` for each, reach `room_bytes`.
 * *done counts the keys, so after a failure it is the bad record's ordinal.
 */
faro_status key_encode(const struct key_spec *spec, const struct records *records,
                       size_t overhead_bytes, size_t room_bytes, struct key_buffer *buffer,
                       uint32_t *key_ends, uint32_t *done);

/*
 * Sets partitions[i] to the hash of record i's key, modulo `partition_count`. Needs no encoded
 * keys, and leaves none in `buffer`. *done is as above. Not for GNU's keys.
 */
faro_status key_partition(const struct key_spec *spec, const struct records *records,
                          uint32_t partition_count, struct key_buffer *buffer, uint32_t *partitions,
                          uint32_t *done);

#endif
