/*
 * Serializes numbers and strings for a journal (docs/formats.md). Both directions remember their
 * first failure, so that callers check once, at the end.
 */
#ifndef BASE_PACK_H
#define BASE_PACK_H

#include "base/memory.h"

/* Set `budget` and zero the rest. The owner frees `space`. */
struct packer {
    struct budget *budget;
    struct region space;
    size_t size;
    faro_status status;
};

/* Unlike pack_string(), stores no size. */
void pack_bytes(struct packer *packer, struct bytes bytes);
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
/* Sets `bad` if the number exceeds `most`. */
uint64_t unpack_at_most(struct unpacker *unpacker, uint64_t most);
/* The length of a list. Sets `bad` unless `numbers` numbers for each item can follow. */
size_t unpack_count(struct unpacker *unpacker, size_t numbers);
struct bytes unpack_string(struct unpacker *unpacker);
/* FARO_E_CORRUPT if `bad` is set. */
faro_status unpack_check(const struct unpacker *unpacker);

#endif
