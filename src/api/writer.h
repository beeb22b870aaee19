/*
 * The writer: writer.c takes records in, and commit.c writes them out.
 *
 * Records are framed as they arrive, and keyed by their partition as a big-endian number, then by
 * the caller's key if the map is sorted. So one order serves both cases. A map that fits in one
 * batch goes straight to its output; otherwise the batches become runs, and the commit merges them.
 *
 * Raw, unsorted records on their way to lz4 go through bins first (binning.c), unless partitions
 * are too many for the memory. The batch then holds compressed blocks in the place of records.
 */
#ifndef API_WRITER_H
#define API_WRITER_H

#include "api/bins.h"
#include "api/callbacks.h"
#include "api/intake.h"
#include "api/tenant.h"
#include "shuffle/runs.h"

#define PARTITION_KEY_BYTES sizeof(uint32_t)

struct faro_writer {
    struct tenant tenant;
    faro_writer_options options;
    struct callbacks callbacks;
    struct worker worker;
    struct intake intake;
    struct runs runs;
    uint64_t earlier_records; /* those in the runs, before combining */
    size_t promised_bytes;    /* granted by the host, and kept for sorting and spilling the batch */
    bool committed;

    struct bins bins;        /* of no partitions, unless it uses them */
    uint64_t binned_records; /* all that were put */
    bool bins_refused;       /* more memory, since the last spill */
};

/* Puts the batch in order. *sorted, which uses `parts`, lasts until the batch changes. */
faro_status writer_sort(struct faro_writer *writer, struct records parts[2],
                        struct selection *sorted);
/* Turns all that it holds into runs, and frees the buffers. */
faro_status writer_unload(struct faro_writer *writer);
/* Grows the batch, or spills it, until it has room for this record. */
faro_status writer_make_room(struct faro_writer *writer, size_t key_size, size_t frame_size);
/* Tells the engine what the batch and the bins take. */
void writer_hold(struct faro_writer *writer);
/* Frees the records, wherever they are, and the worker. May be repeated. */
void writer_discard(struct faro_writer *writer);

/* FARO_E_ARGUMENT after a commit. */
faro_status writer_check_uncommitted(const struct faro_writer *writer);

static inline faro_status writer_check_partition(const struct faro_writer *writer,
                                                 uint32_t partition)
{
    if (LIKELY(partition < writer->options.partitions))
        return FARO_OK;
    return fail(FARO_E_ARGUMENT, "there is no partition %u among %u", partition,
                writer->options.partitions);
}

/* Settles whether to use bins, before the first record. */
void binning_choose(struct faro_writer *writer);
/* The part of `allowance` that is kept for the bins. */
size_t binning_share(const struct faro_writer *writer, size_t allowance);
faro_status binning_put(struct faro_writer *writer, const faro_record *records, size_t count);
/* Moves the bins' bytes to the batch, and frees them. */
faro_status binning_flush(struct faro_writer *writer);

#endif
