/* The order of `sort -V`, as bytes that compare with memcmp and are never a prefix of others. */
#ifndef KEY_VERSION_H
#define KEY_VERSION_H

#include "base/bytes.h"

/* The worst is a digit after every other byte, which makes three bytes of two. */
static inline size_t version_bound(size_t size)
{
    return size + size / 2 + 16;
}

/* Returns the end. */
uint8_t *version_encode(struct bytes text, uint8_t *out);

#endif
