/*
 * Read-ahead for one kind of file (data, index or checksums) of a remote dataset's members.
 *
 * A reader goes through each file from front to back, and hops between files in a cycle. So each
 * file gets a window: a ring of slots for the piece that is being read and those that follow it.
 * With more files than windows, file N has window N modulo their number, and takes it over when
 * the reader is half that number of files away.
 *
 * Nothing is asked for without a slot to receive it, which bounds the bytes in flight. A wrong
 * guess costs a round trip and no more.
 */
#ifndef SERVE_CLIENT_READ_AHEAD_H
#define SERVE_CLIENT_READ_AHEAD_H

#include "serve/client/channel.h"
#include "shuffle/dataset.h"

/* Set the first group and zero the rest. */
struct read_ahead {
    struct client_channel *channel;
    const struct dataset *dataset;
    enum map_file file;
    uint32_t member_begin, member_end;

    uint32_t windows, depth;
    size_t piece_bytes;
    uint32_t next_member; /* the next member to take a window over */
    struct region unread_ranges, slots, pieces;
};

/* Makes as many windows of about `window_bytes` as fit. Close it even after a failure. */
faro_status read_ahead_open(struct read_ahead *ahead, size_t memory_bytes, size_t window_bytes);
/* The channel must not be used afterwards. */
void read_ahead_close(struct read_ahead *ahead);

/* As in struct remote_files. */
faro_status read_ahead_get(struct read_ahead *ahead, uint32_t member, uint64_t offset,
                           struct remote_block *block);
void read_ahead_expect(struct read_ahead *ahead, uint32_t member, uint64_t offset, uint64_t end);
void read_ahead_forget(struct read_ahead *ahead, uint32_t member);

#endif
