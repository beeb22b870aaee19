/* A client that pushes blocks which it can make again, and checks what the server merged of them.
 */
#ifndef TESTS_SERVE_PUSH_MODEL_H
#define TESTS_SERVE_PUSH_MODEL_H

#include "serve/peer.h"

/* With a second root, so that a partition's three files are often on different ones. */
#define PUSH_FLAGS "--push --root root/d1 "

/* One run of a map stage of application "a". Its blocks have sizes in a range, of 4 at least. */
struct stage {
    int32_t shuffle, merge;
    size_t least_bytes, most_bytes;
};

/* What pushes, finalizations and registrations say. -1 is for none. */
extern int32_t push_attempt;

/* Makes root/dN/blocks and the merge dirs beside them, and registers them from d`first` on. */
struct answer register_pusher(int fd, const char *executor, int first);
int dial_pusher(void);
/* Where a reducer on this host looks. Lasts until the next call. */
const char *merged_path(struct stage stage, int reduce, const char *suffix);

size_t block_size(struct stage stage, int map, int reduce);
/* The frame of a push and its block. It lasts until the next call. */
struct bytes push_frame(struct stage stage, int map, int reduce);
/* Checks the reply's block id and returns its code; or -1 if the connection has ended. */
int receive_code(int fd, struct stage stage, int map, int reduce);
int push_one(int fd, struct stage stage, int map, int reduce);
/* Pushes a block to each partition without waiting. Returns how many were not accepted. */
int push_map(int fd, struct stage stage, int map, int reduces);

struct map_list {
    int32_t *maps;
    size_t count;
};

/* What a finalization reports. */
struct merge_report {
    int reduces;
    struct map_list *lists; /* for each partition, in order; empty if it is not reported */
    uint64_t *sizes;
    size_t block_count;
    uint64_t total_bytes;
};

void send_finalize(int fd, struct stage stage);
struct answer call_finalize(int fd, struct stage stage);
struct merge_report parse_report(struct answer answer, struct stage stage, int reduces);
void report_free(struct merge_report *report);
void send_removal(int fd, int32_t shuffle, int32_t merge);

/* A WIRE_MERGED_META has the number of chunks in `chunk`. */
struct answer call_meta(int fd, struct stage stage, int reduce);
struct answer open_chunks(int fd, struct stage stage, int reduce, int first, int count);

/*
 * Reads a partition from the server and from its files, which must agree. Each chunk must be the
 * whole blocks of just the maps in its bitmap. Returns the maps in order of arrival, to free.
 */
struct map_list read_partition(int fd, struct stage stage, int reduce, int *chunks);
/* Each reported partition must hold each of the reported maps once, and no other. */
void check_report(int fd, struct stage stage, const struct merge_report *report);
/* Finalizes, checks, and returns the number of merged blocks. */
size_t finalize_and_check(int fd, struct stage stage, int reduces);

#endif
