/*
 * A worker's end of the spill path: it places finished blocks in slabs. A slab that cannot be kept
 * is filled in a ring of buffers, and is on its way to a disk while the next one fills.
 */
#ifndef SHUFFLE_SPILLER_H
#define SHUFFLE_SPILLER_H

#include "codec/block.h"
#include "shuffle/spill_block.h"
#include "shuffle/worker.h"

/* Of a slab's size, before they are cut into stripes. */
#define SPILLER_BUFFERS 4

struct spiller {
    struct worker *worker;
    struct spill_store *store;
    size_t block_bytes;
    struct region staging; /* twice block_bytes, for whichever call is running */
    struct block_codec codec;

    struct slab *slab; /* being filled */
    uint8_t *data;
    size_t capacity;

    struct region ring;
    size_t buffer_bytes;
    unsigned buffers;
    struct spiller_write {
        struct slab *slab;
        struct io_op op;
    } writes[SPILLER_BUFFERS * STRIPES_MAX];
    unsigned current;
    bool pinned;

    /* What --codec auto goes by. */
    uint64_t window_began_ns, window_cpu_ns, waited_ns;
    unsigned windows_to_compress;
};

/* The worker's spiller, made if need be. */
faro_status spiller_get(struct worker *worker, struct spiller **spiller);
/* Returns when all that was placed can be loaded. */
faro_status spiller_flush(struct spiller *spiller);
void spiller_free(struct spiller *spiller);

/* Room for a block of `least` bytes or more, at most block_bytes, followed by SLACK_BYTES. */
faro_status spiller_room(struct spiller *spiller, size_t least, bool to_disk,
                         struct block_header **header, size_t *room);
/* Checksums, perhaps compresses, and places the block that was built in that room. */
faro_status spiller_place(struct spiller *spiller, struct block_header *header,
                          struct spill_block *block);
/* Places a record that is too large for a block, as one of its own, with no buffer of its size. */
faro_status spiller_place_large(struct spiller *spiller, struct bytes key, struct bytes value,
                                bool to_disk, struct spill_block *block);

#endif
