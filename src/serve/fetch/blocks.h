/* From a block's name to its bytes: Spark's layout of local dirs, and our datasets' members. */
#ifndef SERVE_FETCH_BLOCKS_H
#define SERVE_FETCH_BLOCKS_H

#include "serve/fetch/block_store.h"
#include "serve/fetch/file_cache.h"
#include "serve/transport/request.h"

struct block_bytes {
    struct open_file *file; /* to release; NULL if `size` is 0 */
    uint64_t offset, size;
    bool found;
};

enum corruption_cause {
    CAUSE_DISK,
    CAUSE_NETWORK,
    CAUSE_UNKNOWN,
    CAUSE_NONE,
    CAUSE_UNKNOWN_ALGORITHM
};

/* `thread` may be NULL. May be DEFERRED. */
faro_status block_find(struct file_cache *cache, const struct block_store *store,
                       const struct block_id *block, struct server_thread *thread,
                       struct block_bytes *bytes);
/* Leaves it zeroed. */
void block_bytes_release(struct block_bytes *bytes);
/* Puts the block's name before the message. */
faro_status block_prefix_message(faro_status status, const struct block_store *store,
                                 const struct block_id *block);

/* What the names of an application's merged files begin with, before its id. */
#define MERGED_PREFIX "shuffleMerged_"
/* Where Spark looks for a file of a merged partition. `suffix` has its dot. */
const struct served_dir *merged_file_place(const struct block_store *store,
                                           const struct block_id *block, const char *suffix,
                                           struct file_name *path);
/* Counts a merged partition's chunks, and checks its index against its data. May be DEFERRED. */
faro_status merged_chunks_count(struct file_cache *cache, const struct block_store *store,
                                struct block_id block, struct server_thread *thread,
                                int32_t *count);

/* These two wait for disks. */
faro_status block_file_remove(const struct block_store *executor, struct bytes name, bool *removed);
enum corruption_cause block_diagnose(struct file_cache *cache, const struct block_store *executor,
                                     const struct rpc *rpc);

#endif
