/*
 * What a client asks for, decoded. These are pure functions of untrusted bytes: they allocate
 * nothing, and their results point into the input.
 */
#ifndef SERVE_TRANSPORT_REQUEST_H
#define SERVE_TRANSPORT_REQUEST_H

#include "base/status.h"
#include "serve/transport/wire.h"

/* Spark asks for about 10 MiB of blocks at a time, and no block is much under 50 bytes. */
#define REQUEST_FRAME_BYTES_MAX (16 * MIB)
#define REQUEST_LIST_MAX 1048576
#define REQUEST_DIRS_MAX 256
#define REQUEST_SUBDIRS_MAX 65536
#define REQUEST_NAME_BYTES_MAX 1024    /* of an application or an executor */
#define REQUEST_MANAGER_BYTES_MAX 1024 /* if it names a merge dir */

/* As an attempt: the application has none (only YARN counts them). As a merge id: the latest. */
#define MERGE_UNSPECIFIED (-1)

enum block_kind {
    BLOCK_SHUFFLE,  /* shuffle `group`, map `item`, partitions from `begin` up to `end` */
    BLOCK_RDD,      /* RDD `group`, split `item` */
    BLOCK_MEMBER,   /* enum map_file `group` of a dataset's member `item`; bytes `begin` to `end` */
    BLOCK_MANIFEST, /* bytes `begin` to `end` */
    BLOCK_CHUNK,    /* shuffle `group`, merged partition `item`, chunks from `begin` up to `end` */
    BLOCK_BITMAPS,  /* the meta file of the same */
};

struct block_id {
    enum block_kind kind;
    int32_t group;
    int64_t item;
    uint64_t begin, end;
};

/* A merged partition's `item` holds its merge id and its number. */
static inline struct block_id merged_block(enum block_kind kind, int32_t shuffle, int32_t merge,
                                           int32_t reduce)
{
    return (struct block_id){kind, shuffle,
                             .item = (int64_t)((uint64_t)merge << 32 | (uint32_t)reduce)};
}

static inline int32_t block_merge(const struct block_id *block)
{
    return (int32_t)((uint64_t)block->item >> 32);
}

static inline int32_t block_reduce(const struct block_id *block)
{
    return (int32_t)block->item;
}

struct wire_request {
    enum wire_type type;
    int64_t id; /* of the stream or the RPC */
    int32_t chunk;
    struct bytes body;     /* of an RPC or upload; or a stream's or application's id */
    uint64_t upload_bytes; /* which follow the frame */
    struct block_id block; /* whose bitmaps are asked for */
};

/* Sets *size to the whole size of the frame that `input` begins with, or to 0 if it cannot tell. */
faro_status request_measure(struct bytes input, size_t *size);
/* Takes one whole frame. After a failure, nothing more on that connection can be trusted. */
faro_status request_decode(struct bytes frame, struct wire_request *request);

/* Strings that have been checked: read `count` of them from `items` with wire_get_str(). */
struct string_list {
    struct wire_reader items;
    uint32_t count;
};

/* One run of a shuffle's map stage. A stage that is run again gets a higher `merge`. */
struct merge_id {
    int32_t attempt, shuffle, merge;
};

struct rpc {
    enum wire_rpc kind;
    struct bytes app, executor;
    struct string_list list; /* dirs, block ids, file names or executors */
    uint32_t subdirs;
    struct bytes manager;

    uint32_t block_count; /* to open or fetch */
    bool batch;
    bool merged; /* they are chunks, and `executor` is WIRE_MERGER */
    struct wire_reader maps, reduces, chunks;

    struct merge_id merge;
    int32_t map, reduce; /* of a push */

    struct block_id block; /* to diagnose; a fetch sets `group` */
    int64_t checksum;
    struct bytes algorithm;
};

/* Fails for what is malformed, beyond a limit or not supported; the connection may go on. */
faro_status rpc_decode(struct bytes body, struct rpc *rpc);
/* Writes the `block_count` blocks of a decoded RPC that opens a stream. */
void rpc_list_blocks(const struct rpc *rpc, struct block_id *blocks);

/* The settings for push-based shuffle, which Spark appends to a registration's `manager`. */
struct merge_settings {
    int32_t attempt;
    char dir[32]; /* empty if the application does not push */
};

faro_status merge_settings_decode(struct bytes manager, struct merge_settings *settings);

struct wire_stream_id {
    bool is_range;
    int64_t stream;
    int32_t chunk;

    struct bytes dataset_id; /* empty for any dataset at `path` */
    struct bytes path;
    struct block_id block;
};

faro_status stream_id_decode(struct bytes text, struct wire_stream_id *id);

/* Whether Spark could have given this name to a map output's file or a cached block. */
bool is_block_file_name(struct bytes name);
/* Whether `name` is `prefix`, then _SHUFFLE_MERGE, then _REDUCE and a suffix if `of_partition`. */
bool merged_name_decode(struct bytes name, const char *prefix, bool of_partition,
                        struct merge_id *id);

#endif
