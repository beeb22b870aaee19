/*
 * The library's writer, which partitions one map's records. This half takes them in, and
 * map_commit.h writes them out.
 *
 * Records are framed as they arrive, and keyed by their partition as a big-endian number, then by
 * the caller's key if the map is sorted. So one order serves both cases. A map that fits in one
 * batch goes straight to its output; otherwise the batches become runs, and the commit merges them.
 *
 * Raw, unsorted records on their way to lz4 or snappy go through partition buffers first, unless
 * partitions are too many for the memory. The batch then holds compressed blocks, not records.
 */
#ifndef OPS_PARTITION_MAP_WRITER_H
#define OPS_PARTITION_MAP_WRITER_H

#include "ops/callbacks.h"
#include "ops/partition/partition_buffers.h"
#include "source/caller_batch.h"

struct faro_writer {
    struct job job;
    faro_writer_options options;
    struct callbacks callbacks;
    struct worker worker;
    struct caller_batch batch;
    struct runs runs;
    uint64_t earlier_records;    /* those in the runs, before combining */
    size_t held_for_spill_bytes; /* granted by the host in advance */
    bool committed;

    struct partition_buffers buffers; /* of no partitions, unless it uses them */
    uint64_t buffered_records;        /* all that were put */
    bool buffers_refused;             /* the pool was refused memory since the last spill */
};

/* `options` have been checked, and have their defaults spelled out. */
faro_status writer_open(struct faro_engine *engine, const faro_writer_options *options,
                        struct framing framing, struct faro_writer **writer);
faro_status writer_put(struct faro_writer *writer, const faro_record *records, size_t count);
void writer_close(struct faro_writer *writer);

/* Puts the batch in order. *sorted, which uses `parts`, lasts until the batch changes. */
faro_status writer_sort(struct faro_writer *writer, struct records parts[2],
                        struct selection *sorted);
/* Turns all that it holds into runs, and frees the buffers. */
faro_status writer_spill_all(struct faro_writer *writer);
/* Frees the records, wherever they are, and the worker. May be repeated. */
void writer_discard(struct faro_writer *writer);

#endif
