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

#include "dataset/dataset.h"
#include "serve/client/channel.h"

/* Set the fields above the blank line, and zero the rest. */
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

struct read_ahead_files {
    struct remote_files operations; /* first, so that a pointer to it is one to the whole */
    struct read_ahead kinds[MAP_FILES];
};
extern const struct remote_files read_ahead_operations;

/* Makes as many windows of about `window_bytes` as fit. Close it even after a failure. */
faro_status read_ahead_open(struct read_ahead *ahead, size_t memory_bytes, size_t window_bytes);
/* The channel must not be used afterwards. */
void read_ahead_close(struct read_ahead *ahead);

#endif
