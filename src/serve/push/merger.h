/*
 * Push-based shuffle: the applications, shuffles and partitions that are being merged, and the
 * rules for what each may take. docs/push.md has the guarantees.
 *
 * A push runs on whichever thread has its connection, under one mutex, and only copies its block.
 * Whatever waits for a disk or frees an entry runs on the merger's own thread, so a function that
 * takes the calling thread may be DEFERRED.
 */
#ifndef SERVE_PUSH_MERGER_H
#define SERVE_PUSH_MERGER_H

#include "serve/fetch/registry.h"
#include "serve/push/partition.h"

/* Each thread that lists merged files is three directories deep. */
#define MERGER_DESCRIPTORS (3 * (BLOCKING_THREADS_MAX + 1))

struct merger;

/* `removals` runs the removal of files. Close *merger even after a failure. */
faro_status merger_open(struct registry *registry, struct blocking_pool *removals,
                        const struct io_backend *backend, struct merger **merger);
/* Call these two in order, after the last request, and close `removals` between. Both take NULL. */
void merger_stop(struct merger *merger);
void merger_close(struct merger *merger);
/* Forgets the applications whose merge dirs the registry has dropped. Does not wait. */
void merger_tick(struct merger *merger);

/* Call it on the registry's thread after an executor registers. Logs a failure. */
void merger_register(struct merger *merger, const struct rpc *registration);

/* Sets this thread's message if *code is PUSH_UNMERGED. */
faro_status merger_push(struct merger *merger, const struct rpc *push, struct bytes block,
                        struct server_thread *thread, enum push_code *code);

/* Receives the partitions, to pass to merge_statuses_put(). They are freed after it returns. */
typedef faro_status merge_report_fn(void *context, struct merge_id id,
                                    const struct merged_partition *first);
faro_status merger_finalize(struct merger *merger, const struct rpc *rpc,
                            struct server_thread *thread, merge_report_fn *report, void *context);

/* Closes the shuffle at once. Its files are removed in the background. */
faro_status merger_remove(struct merger *merger, const struct rpc *rpc,
                          struct server_thread *thread);

/* Fails unless each block is of a finalized shuffle's current merge id. Sets *dirs, to release. */
faro_status merger_check_readable(struct merger *merger, struct bytes app,
                                  const struct block_id *blocks, size_t count,
                                  struct server_thread *thread, struct block_store **dirs);

#endif
