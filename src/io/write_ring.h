/*
 * Write buffers: one is filled while the others are on their way to a disk. Spills, map outputs and
 * sinks all write through a ring of them. One thread uses a ring at a time.
 *
 *     { take; fill its buffer; set `op` and `tag`, and io_start() }; drain; close
 */
#ifndef IO_WRITE_RING_H
#define IO_WRITE_RING_H

#include "base/memory.h"
#include "io/queue.h"

#define RING_WRITES_MAX 16

struct ring_write {
    struct region buffer; /* the owner reserves what it needs */
    struct io_op op;      /* its `size` is 0 again once `ended` has been called */
    union {
        void *pointer;
        uint32_t number;
    } tag; /* the owner's */
};

/* Set the first group and zero the rest. */
struct write_ring {
    struct io_queue *queue;
    unsigned count;
    /* Deals with a write that has ended. With `dropped` the ring is closing, after a failure. */
    faro_status (*ended)(void *context, struct ring_write *write, bool dropped);
    void *context;

    unsigned next;
    struct ring_write writes[RING_WRITES_MAX];
};

/* Waits for any free buffer. Waiting for the oldest would slow all disks to the slowest. */
faro_status write_ring_take(struct write_ring *ring, struct ring_write **write);
/* Returns when every write has ended. */
faro_status write_ring_drain(struct write_ring *ring);
/* Waits for the writes in flight and frees the buffers. Takes a zeroed ring. */
void write_ring_close(struct write_ring *ring);

#endif
