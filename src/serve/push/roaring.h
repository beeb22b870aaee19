/*
 * Writes a set of numbers in Roaring's portable format, without run containers. It is
 * little-endian:
 *
 *     u32 12346, u32 containers
 *     for each container   u16 high half of its numbers, u16 count - 1
 *     for each container   u32 offset from the start
 *     each container       its low halves, as u16s in order; or as 8 KiB of bits, if over 4,096
 */
#ifndef SERVE_PUSH_ROARING_H
#define SERVE_PUSH_ROARING_H

#include "serve/transport/wire.h"

/* The set has N if bit N % 8 of byte N / 8 is set. Its size is a multiple of 8. */
void roaring_put(struct wire_writer *out, struct bytes bits);

#endif
