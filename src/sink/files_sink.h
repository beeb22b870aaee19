/*
 * A dataset of plain files, which all workers append to at once.
 *
 * Files are numbered (part-00000.csv; all exist, even if empty) or, for LAYOUT_HIVE, named after
 * values. Splits, and shards that are added as they fill, count as named too. Each opens with the
 * same preamble, and is compressed if its suffix says so. There may be far more of them than
 * descriptors. A numbered file costs 16 bytes of the budget, and a named one about 50 and its path.
 *
 * The first shards of the partitions or splits are the first files, in their order. With `shards`,
 * each split has that many in a row.
 */
#ifndef SINK_FILES_SINK_H
#define SINK_FILES_SINK_H

#include "base/pack.h"
#include "sink/sink.h"
#include "sort/entry.h"

faro_status files_sink_open(struct job *job, struct sink_options *options, struct sink **sink);

/*
 * The number of the file that is named after `values`, one for each folder; a new file is made if
 * need be. Safe from any thread, but it takes a lock, so callers remember the answers.
 */
faro_status files_sink_find(struct sink *sink, const struct bytes *values, uint32_t *file);

/* Makes the shard that follows *file in its partition or split. Safe from any thread. */
faro_status files_sink_next_shard(struct sink *sink, uint32_t *file);

/* Counts records, in partition order, that will be written as fragments. Safe from any thread. */
void files_sink_count(struct sink *sink, const struct selection *sorted);

/* While no worker runs. */
uint32_t files_sink_file_count(const struct sink *sink);

/* The files' names and counted records, before any is written to and while no worker runs. */
void files_sink_save(const struct sink *sink, struct packer *packer);
faro_status files_sink_restore(struct sink *sink, struct unpacker *unpacker);

#endif
