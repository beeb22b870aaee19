/*
 * Read-ahead for one kind of file (data, index or checksums) of a remote dataset's members.
 *
 * A reader goes through each file from front to back, and hops between files in a cycle. So each
 * file gets a lane: a ring of slots for the piece that is being read and those that follow it.
 * With more files than lanes, file N has lane N modulo their number, and the files that come next
 * take their lanes over while the reader is half a round away.
 *
 * Nothing is asked for without a slot to land in, which bounds the bytes in flight. A wrong guess
 * costs a round trip and no more.
 */
#ifndef SERVE_CLIENT_CACHE_H
#define SERVE_CLIENT_CACHE_H

#include "serve/client_link.h"
#include "shuffle/dataset.h"

/* Set the first group and zero the rest. */
struct client_cache {
    struct link *link;
    const struct dataset *dataset;
    enum map_file file;
    uint32_t member_begin, member_end;

    uint32_t lanes, depth;
    size_t piece_bytes;
    uint32_t frontier; /* the next member to take a lane over */
    struct region outlooks, slots, pieces;
};

/* Lanes are about `lane_bytes` long, and as many as fit. Close the cache even after a failure. */
faro_status client_cache_open(struct client_cache *cache, size_t memory_bytes, size_t lane_bytes);
/* The link must not be used afterwards. */
void client_cache_close(struct client_cache *cache);

/* As in struct remote_files. */
faro_status client_cache_get(struct client_cache *cache, uint32_t member, uint64_t offset,
                             struct remote_block *block);
void client_cache_expect(struct client_cache *cache, uint32_t member, uint64_t offset,
                         uint64_t end);
void client_cache_forget(struct client_cache *cache, uint32_t member);

#endif
