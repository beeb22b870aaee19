/*
 * The protocol of Spark's external shuffle service: frames and fields, for servers and clients.
 * Everything here is a pure function of bytes. Integers are signed and big-endian.
 *
 *     frame   | i64 length, counting itself | u8 type | fields | body |
 *     str     | i32 size | bytes |
 *     T[]     | i32 count | items |
 *
 * Our own datasets are read as byte ranges of their files, each with one WIRE_STREAM_REQUEST. No
 * state is kept, so requests may be pipelined, or repeated on another connection. The id is
 *
 *     faro1:ID:FILE:OFFSET:SIZE:PATH
 *
 *     ID       the manifest's "id", or "-" for whichever dataset is there
 *     FILE     "manifest", or a member's number and suffix: "7.data", "7.index", "7.xxh3".
 *              A plain file is "7.data". The server finds the directory that holds it
 *     OFFSET   decimal, as is SIZE; both below 2^63
 *     PATH     the dataset's first directory: absolute, or relative to one of the server's roots
 *
 * Replies come in request order. A WIRE_STREAM_RESPONSE is cut short where the file ends. A
 * WIRE_STREAM_FAILURE begins with WIRE_CHANGED if ID was given and PATH no longer holds it.
 */
#ifndef SERVE_TRANSPORT_WIRE_H
#define SERVE_TRANSPORT_WIRE_H

#include <limits.h>

#include "base/bytes.h"

#define WIRE_DEFAULT_PORT "7337"
#define WIRE_LENGTH_BYTES 8
/* The longest frame that Spark decodes. Larger blocks go by WIRE_STREAM_REQUEST. */
#define WIRE_FRAME_BYTES_MAX ((uint64_t)INT32_MAX - 1 + WIRE_LENGTH_BYTES)
/* What comes before the body of a WIRE_CHUNK_SUCCESS. */
#define WIRE_CHUNK_HEAD_BYTES (WIRE_LENGTH_BYTES + 1 + 8 + 4)

#define WIRE_RANGE_PREFIX "faro1:"
#define WIRE_CHANGED "changed: "
#define WIRE_STREAM_ID_BYTES_MAX (PATH_MAX + 128)

enum wire_type {
    WIRE_CHUNK_REQUEST = 0,        /* i64 stream, i32 chunk */
    WIRE_CHUNK_SUCCESS = 1,        /* i64 stream, i32 chunk, body */
    WIRE_CHUNK_FAILURE = 2,        /* i64 stream, i32 chunk, str */
    WIRE_RPC_REQUEST = 3,          /* i64 request, i32 size, body */
    WIRE_RPC_RESPONSE = 4,         /* i64 request, i32 size, body */
    WIRE_RPC_FAILURE = 5,          /* i64 request, str */
    WIRE_STREAM_REQUEST = 6,       /* str id: "STREAM_CHUNK", or a range as above */
    WIRE_STREAM_RESPONSE = 7,      /* str id, i64 size; the body follows outside the frame */
    WIRE_STREAM_FAILURE = 8,       /* str id, str */
    WIRE_ONE_WAY = 9,              /* i32 size, body */
    WIRE_UPLOAD = 10,              /* i64 request, str, i64 size; the body follows outside */
    WIRE_MERGED_META_REQUEST = 11, /* i64 request, str app, i32 shuffle, i32 merge, i32 reduce */
    WIRE_MERGED_META = 12,         /* i64 request, i32 chunks, a bitmap for each */
};

/* The first byte of an RPC's body. Requests go on with str app, and most with str executor. */
enum wire_rpc {
    RPC_OPEN_BLOCKS = 0,     /* str[] block ids */
    RPC_UPLOAD_BLOCK = 1,    /* not supported */
    RPC_REGISTER = 2,        /* str[] dirs, i32 subdirectories, str manager; the reply is empty */
    RPC_STREAM_HANDLE = 3,   /* reply: i64 stream, i32 chunks */
    RPC_UPLOAD_STREAM = 6,   /* not supported */
    RPC_REMOVE_BLOCKS = 7,   /* str[] file names */
    RPC_BLOCKS_REMOVED = 8,  /* reply: i32 count */
    RPC_FETCH_BLOCKS = 9,    /* i32 shuffle, i64[] maps, i32[][] reduces, u8 batch */
    RPC_GET_LOCAL_DIRS = 10, /* str[] executors, in place of the one */
    RPC_LOCAL_DIRS = 11,     /* reply: str[] executors, i32[] counts, str[] dirs */
    RPC_PUSH = 12,           /* in a WIRE_UPLOAD: MERGE, i32 map, i32 reduce, i32 place in batch */
    RPC_FINALIZE = 13,       /* MERGE, which is i32 attempt, i32 shuffle, i32 merge */
    RPC_MERGE_STATUSES = 14, /* reply: i32 shuffle, i32 merge, bitmap[], i32[] reduce, i64[] size */
    RPC_FETCH_CHUNKS = 15,   /* i32 shuffle, i32 merge, i32[] reduces, i32[][] chunks */
    RPC_DIAGNOSE = 16,       /* i32 shuffle, i64 map, i32 reduce, i64 checksum, str algorithm */
    RPC_CAUSE = 17,          /* reply: u8 */
    RPC_PUSH_CODE = 18,      /* reply: u8 enum push_code, str block id unless it is 0 */
    RPC_REMOVE_MERGE = 19,   /* in a WIRE_ONE_WAY: MERGE */
    RPC_SASL = 0xea,
    RPC_KEY_EXCHANGE = 0xfb,
};

/* The executor's id by which clients ask for merged data. */
#define WIRE_MERGER "shuffle-push-merger"

/* Spark never retries a push that gets a code. After 1, 3 or 4 it stops pushing that map. */
enum push_code {
    PUSH_ACCEPTED = 0,
    PUSH_TOO_LATE = 1,
    PUSH_UNMERGED = 2, /* Spark calls it a collision */
    PUSH_STALE = 3,
    PUSH_WRONG_ATTEMPT = 4,
};

/* Reading past the end sets `bad` and yields zeroes, so one check after the last field will do. */
struct wire_reader {
    struct bytes rest;
    bool bad;
};

static inline struct bytes wire_get_bytes(struct wire_reader *reader, size_t size)
{
    struct bytes taken = {reader->rest.data, 0};
    if (reader->bad || size > reader->rest.size) {
        reader->bad = true;
    } else if (size) {
        taken.size = size;
        reader->rest = (struct bytes){taken.data + size, reader->rest.size - size};
    }
    return taken;
}

static inline uint8_t wire_get_u8(struct wire_reader *reader)
{
    struct bytes field = wire_get_bytes(reader, 1);
    return field.size ? field.data[0] : 0;
}

static inline int32_t wire_get_i32(struct wire_reader *reader)
{
    struct bytes field = wire_get_bytes(reader, 4);
    return field.size ? (int32_t)load_be32(field.data) : 0;
}

static inline int64_t wire_get_i64(struct wire_reader *reader)
{
    struct bytes field = wire_get_bytes(reader, 8);
    return field.size ? (int64_t)load_be64(field.data) : 0;
}

/* Reads a list's count. Sets `bad` unless the input has room for that many of `least_bytes`. */
static inline uint32_t wire_get_count(struct wire_reader *reader, size_t least_bytes)
{
    int32_t count = wire_get_i32(reader);
    reader->bad |= count < 0 || (size_t)count > reader->rest.size / least_bytes;
    return reader->bad ? 0 : count;
}

static inline struct bytes wire_get_str(struct wire_reader *reader)
{
    return wire_get_bytes(reader, wire_get_count(reader, 1));
}

/* Whether every field was there, and nothing else. */
static inline bool wire_read_whole(const struct wire_reader *reader)
{
    return !reader->bad && !reader->rest.size;
}

/* As in snprintf(), `size` also counts what did not fit. A zeroed writer only measures. */
struct wire_writer {
    uint8_t *data;
    size_t capacity;
    size_t size;
};

static inline void wire_put_bytes(struct wire_writer *writer, struct bytes bytes)
{
    bool fits = writer->size < writer->capacity && bytes.size <= writer->capacity - writer->size;
    if (writer->data && bytes.size && fits)
        memcpy(writer->data + writer->size, bytes.data, bytes.size);
    writer->size += bytes.size;
}

static inline void wire_put_u8(struct wire_writer *writer, uint8_t value)
{
    wire_put_bytes(writer, (struct bytes){&value, 1});
}

static inline void wire_put_i32(struct wire_writer *writer, int32_t value)
{
    uint8_t field[4];
    store_be32(field, value);
    wire_put_bytes(writer, (struct bytes){field, sizeof field});
}

static inline void wire_put_i64(struct wire_writer *writer, int64_t value)
{
    uint8_t field[8];
    store_be64(field, value);
    wire_put_bytes(writer, (struct bytes){field, sizeof field});
}

static inline void wire_put_str(struct wire_writer *writer, struct bytes text)
{
    wire_put_i32(writer, (int32_t)text.size);
    wire_put_bytes(writer, text);
}

/* Returns the frame's start, for wire_end_frame(). */
static inline size_t wire_begin_frame(struct wire_writer *writer, enum wire_type type)
{
    size_t start = writer->size;
    wire_put_i64(writer, 0);
    wire_put_u8(writer, type);
    return start;
}

/* `body_bytes` is how much more of the frame the caller will send by other means. */
static inline void wire_end_frame(struct wire_writer *writer, size_t start, uint64_t body_bytes)
{
    if (writer->data && writer->size <= writer->capacity)
        store_be64(writer->data + start, writer->size - start + body_bytes);
}

/* An RPC request or response, up to its body. Returns its start, for wire_end_rpc(). */
static inline size_t wire_begin_rpc(struct wire_writer *writer, enum wire_type type,
                                    int64_t request)
{
    size_t start = wire_begin_frame(writer, type);
    wire_put_i64(writer, request);
    wire_put_i32(writer, 0);
    return start;
}

static inline void wire_end_rpc(struct wire_writer *writer, size_t start)
{
    size_t body = start + WIRE_LENGTH_BYTES + 1 + 8 + 4;
    if (writer->data && writer->size <= writer->capacity)
        store_be32(writer->data + body - 4, writer->size - body);
    wire_end_frame(writer, start, 0);
}

#endif
