/*
 * An application's merge dirs, and the files in them that are found by listing.
 *
 * The dirs are kept in the registry, as those of an executor named WIRE_MERGER. So they are saved,
 * restored, listed to clients and dropped like any others. Everything here waits for disks.
 */
#ifndef SERVE_PUSH_MERGE_DIRS_H
#define SERVE_PUSH_MERGE_DIRS_H

#include "serve/fetch/registry.h"
#include "serve/transport/request.h"

/* An application's id is part of its files' names, which may have NAME_MAX bytes. */
#define MERGE_APP_BYTES_MAX 192

/*
 * Call it on the registry's thread after an executor registers. An attempt's first executor decides
 * the dirs. Sets *replaced to an earlier attempt's dirs, which the caller releases, or to NULL.
 */
faro_status merge_dirs_register(struct registry *registry, const struct rpc *registration,
                                struct block_store **replaced);
/* Fails unless `dirs` is what merge_dirs_register() makes. Touches no disk. */
faro_status merge_dirs_attempt(const struct block_store *dirs, int32_t *attempt);

/*
 * A marker is an empty file which says that a merge id takes no more blocks. Each dir has its own,
 * so that a later server finds one even if the dirs are registered in another order.
 */
faro_status merge_marker_create(const struct block_store *dirs, uint32_t dir, struct merge_id id);
typedef faro_status merge_marker_fn(void *context, struct merge_id id);
faro_status merge_markers_list(const struct block_store *dirs, merge_marker_fn *visit,
                               void *context);

/* Removes a shuffle's files up to merge id `id.merge`; or all files, if `shuffle` is -1. */
void merge_dirs_remove_files(const struct block_store *dirs, struct merge_id id, struct log *log);

#endif
