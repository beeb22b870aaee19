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
    size_t block_bytes;
    struct region staging; /* twice block_bytes, for whichever call is running */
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

/* The worker's spiller, made if need be. */
faro_status spill_writer_get(struct worker *worker, struct spill_writer **writer);
/* Returns when all that was placed can be loaded. */
faro_status spill_writer_flush(struct spill_writer *writer);

/* Room for a block of `least` bytes or more, at most block_bytes, followed by SLACK_BYTES. */
faro_status spill_writer_room(struct spill_writer *writer, size_t least, bool to_disk,
                              struct block_header **header, size_t *room);
/* Checksums, perhaps compresses, and places the block that was built in that room. */
faro_status spill_writer_place(struct spill_writer *writer, struct block_header *header,
                               struct spill_block *block);
/* Places a record that is too large for a block, as one of its own, with no buffer of its size. */
faro_status spill_writer_place_large(struct spill_writer *writer, struct bytes key,
                                     struct bytes value, bool to_disk, struct spill_block *block);

#endif
