/*
 * The writer: writer.c takes records in, and commit.c writes them out.
 *
 * Records are framed as they arrive, and keyed by their partition as a big-endian number, then by
 * the caller's key if the map is sorted. So one order serves both cases. A map that fits in one
 * batch goes straight to its output; otherwise the batches become runs, and the commit merges them.
 */
#ifndef API_WRITER_H
#define API_WRITER_H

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
};

/* Puts the batch in order. *sorted, which uses `parts`, lasts until the batch changes. */
faro_status writer_sort(struct faro_writer *writer, struct records parts[2],
                        struct selection *sorted);
/* Turns the batch into a run, and frees the buffers. */
faro_status writer_unload(struct faro_writer *writer);
/* Frees the records, wherever they are, and the worker. May be repeated. */
void writer_discard(struct faro_writer *writer);

/* FARO_E_ARGUMENT after a commit. */
faro_status writer_check_uncommitted(const struct faro_writer *writer);

#endif
