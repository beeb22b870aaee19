/*
 * A worker's end of the spill path: it places finished blocks in slabs. A slab that cannot be kept
 * is filled in a ring of buffers, and is on its way to a disk while the next one fills.
 */
#ifndef SPILL_SPILL_WRITER_H
#define SPILL_SPILL_WRITER_H

#include "codec/block.h"
#include "io/write_ring.h"
#include "runtime/worker.h"
#include "spill/spill_block.h"

struct spill_writer {
    struct worker *worker;
    struct slab_owner *owner;
    size_t block_bytes_max;  /* that its slabs allow */
    struct region staging;   /* twice that, for whichever call is running */
    struct region pieces[2]; /* for reading large records */
    struct block_codec codec;

    struct slab *slab; /* being filled */
    uint8_t *data;
    size_t capacity;

    struct write_ring ring;
    struct ring_write *write; /* whose buffer holds that slab, unless it is cached */
    size_t buffer_bytes;
    bool registered; /* the ring's buffers, with the kernel */

    /* What --codec auto goes by. */
    uint64_t window_began_ns, window_cpu_ns, waited_ns;
    unsigned windows_to_compress;
};

/* The worker's writer, made if need be. */
faro_status spill_writer_get(struct worker *worker, struct spill_writer **writer);
/* Returns when all that was placed can be loaded. */
faro_status spill_writer_flush(struct spill_writer *writer);

/* The largest block of whole records. */
static inline size_t spill_writer_block_bytes(const struct spill_writer *writer)
{
    return MIN(writer->block_bytes_max, writer->worker->job->block_bytes);
}

/* Room for a block of `least` bytes or more, at most block_bytes_max, followed by SLACK_BYTES. */
faro_status spill_writer_room(struct spill_writer *writer, size_t least, bool to_disk,
                              struct block_header **header, size_t *room);
/* Checksums, perhaps compresses, and places the block that was built in that room. */
faro_status spill_writer_place(struct spill_writer *writer, struct block_header *header,
                               struct spill_block *block);
/* Places a block of one record without a key, whose value is `parts` laid end to end. */
faro_status spill_writer_put(struct spill_writer *writer, const struct bytes *parts, size_t count,
                             bool to_disk, struct spill_block *block);

#endif
