/*
 * The key of a record in uniq's runs. Within a group, the records to keep sort first.
 *
 *     | group | rank | position | size of the position |
 *
 *     group      | size | key |    or    | 0x88 | hash |    or, for a null key,    | 0 |
 *     rank       the key of --sort-by, if there is one
 *     position   | size | operand | size | record |    big-endian, without leading zeroes
 *
 * In a batch of several operands, all records are numbered as if they followed the first operand's
 * last. No real record has those positions, and they are in the same order.
 */
#ifndef OPS_UNIQ_RUN_KEY_H
#define OPS_UNIQ_RUN_KEY_H

#include "sort/gather.h"

/* Up to this size, a key costs less to spill than to make again. */
#define GROUP_KEY_BYTES_MAX 32
#define GROUP_BYTES_MAX (1 + GROUP_KEY_BYTES_MAX)
#define GROUP_HASHED 0x80
#define POSITION_BYTES_MAX (2 * (1 + sizeof(uint64_t)) + 1)

/* The writers need SLACK_BYTES after their input and their output, and return where they end. */

static inline uint8_t *group_put_key(uint8_t *out, struct bytes key)
{
    *out = key.size;
    memcpy(out + 1, key.data, GROUP_KEY_BYTES_MAX);
    return out + 1 + key.size;
}

static inline uint8_t *group_put_hash(uint8_t *out, uint64_t hash)
{
    *out = GROUP_HASHED | sizeof hash;
    store_le64(out + 1, hash);
    return out + 1 + sizeof hash;
}

static inline bool group_is_null(const uint8_t *group)
{
    return !*group;
}

/* If so, its records may have different keys. */
static inline bool group_is_hashed(const uint8_t *group)
{
    return *group & GROUP_HASHED;
}

static inline size_t group_size(const uint8_t *group)
{
    return 1 + (*group & ~GROUP_HASHED);
}

static inline bool groups_equal(const uint8_t *a, const uint8_t *b)
{
    size_t at = 0, size = group_size(a);
    for (; size - at > 8; at += 8)
        if (load_le64(a + at) != load_le64(b + at))
            return false;
    return !((load_le64(a + at) ^ load_le64(b + at)) << (64 - 8 * (size - at)));
}

/* In sorted records, the end of the group that `begin` is in. */
static inline size_t group_end(const struct selection *sorted, size_t begin)
{
    const uint8_t *group = selection_key(sorted, begin).data;
    do
        gather_prefetch_key(sorted, begin++);
    while (begin < sorted->count && groups_equal(group, selection_key(sorted, begin).data));
    return begin;
}

static inline uint8_t *position_put_number(uint8_t *out, uint64_t number)
{
    unsigned size = (bit_width(number) + 7) / 8;
    *out = size;
    store_be64(out + 1, number << (-8 * size & 63));
    return out + 1 + size;
}

static inline uint64_t position_take_number(const uint8_t **in)
{
    unsigned size = **in;
    uint64_t number = size ? load_be64(*in + 1) >> (64 - 8 * size) : 0;
    *in += 1 + size;
    return number;
}

/* Ends a key. */
static inline uint8_t *position_put(uint8_t *out, struct position position)
{
    uint8_t *end = position_put_number(position_put_number(out, position.input), position.record);
    *end = end - out;
    return end + 1;
}

/* A key in its own right, for input order. */
static inline struct bytes position_bytes(struct bytes run_key)
{
    const uint8_t *size = run_key.data + run_key.size - 1;
    return (struct bytes){size - *size, *size};
}

static inline struct position position_of(struct bytes run_key)
{
    const uint8_t *at = position_bytes(run_key).data;
    uint64_t input = position_take_number(&at);
    return (struct position){input, position_take_number(&at)};
}

#endif
