/*
 * Numbers and strings laid end to end, for a journal (docs/formats.md). Both directions remember
 * their first failure, so that callers check once, at the end.
 */
#ifndef JOBS_PACK_H
#define JOBS_PACK_H

#include "base/memory.h"

/* Set `budget` and zero the rest. The owner frees `space`. */
struct packer {
    struct budget *budget;
    struct region space;
    size_t size;
    faro_status status;
};

void pack_number(struct packer *packer, uint64_t number);
void pack_string(struct packer *packer, struct bytes string);

static inline struct bytes packed_bytes(const struct packer *packer)
{
    return (struct bytes){packer->space.data, packer->size};
}

/* Once `bad`, it gives zeroes and empty strings. */
struct unpacker {
    struct bytes rest;
    bool bad;
};

uint64_t unpack_number(struct unpacker *unpacker);
/* A number that is bad if it exceeds `most`. */
uint64_t unpack_at_most(struct unpacker *unpacker, uint64_t most);
/* The length of a list whose items take `numbers` each, or more. */
size_t unpack_count(struct unpacker *unpacker, size_t numbers);
struct bytes unpack_string(struct unpacker *unpacker);
/* FARO_E_CORRUPT if it is bad. */
faro_status unpack_check(const struct unpacker *unpacker);

#endif
