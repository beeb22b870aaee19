/*
 * The block headers of the encoder and the decoders. Integers are little-endian unless marked.
 *
 * BGZF is gzip in members of at most 64 KiB, each of which tells its own size:
 *
 *     | fixed header: 16 | member's size - 1: 2 | deflate | CRC-32: 4 | plain size: 4 |
 *
 * Spark's lz4 is not the standard frame format. A block without bytes ends a stream:
 *
 *     | "LZ4Block" | method, level: 1 | stored size: 4 | plain size: 4 | check: 4 | payload |
 *
 * Spark's snappy is the stream of snappy-java. It has no end marker, and its reader skips a header
 * that comes in the place of a block:
 *
 *     | header: 16 | then for each block: | stored size, big-endian: 4 | raw snappy |
 */
#ifndef CODEC_FRAMING_H
#define CODEC_FRAMING_H

#include "base/bytes.h"

#define BGZF_PREFIX "\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0"
#define BGZF_SIZE_AT (sizeof BGZF_PREFIX - 1)
#define BGZF_HEADER_BYTES (BGZF_SIZE_AT + 2)
#define BGZF_FOOTER_BYTES 8
/* What bgzip puts in a member: little enough to fit even if it does not compress. */
#define BGZF_PLAIN_BYTES ((size_t)0xff00)
#define BGZF_MEMBER_BYTES (64 * KIB)

/* The size of the member that `stored` starts with, or 0 if that has no whole BGZF header. */
static inline size_t bgzf_member_bytes(struct bytes stored)
{
    /* Bytes 4 to 9 hold the time and the system, which may be anything. */
    bool is_bgzf = stored.size >= BGZF_HEADER_BYTES && memcmp(stored.data, BGZF_PREFIX, 4) == 0 &&
                   memcmp(stored.data + 10, &BGZF_PREFIX[10], BGZF_SIZE_AT - 10) == 0;
    return is_bgzf ? (size_t)load_le16(stored.data + BGZF_SIZE_AT) + 1 : 0;
}

#define SPARK_MAGIC "LZ4Block"
enum {
    SPARK_TOKEN_AT = 8,
    SPARK_STORED_SIZE_AT = 9,
    SPARK_PLAIN_SIZE_AT = 13,
    SPARK_CHECK_AT = 17,
    SPARK_HEADER_BYTES = 21,

    SPARK_METHOD_STORED = 0x10,
    SPARK_METHOD_LZ4 = 0x20,
    SPARK_LEVEL_MASK = 0x0f, /* a block's plain size is at most 1 KiB << level */
};

/* A magic number, the format's version, and the oldest version that can read it. */
#define SNAPPY_HEADER "\x82SNAPPY\0\0\0\0\1\0\0\0\1"
#define SNAPPY_HEADER_BYTES (sizeof SNAPPY_HEADER - 1)

/* 0 for the block that ends a stream. */
uint32_t spark_check(struct bytes plain);

#endif
