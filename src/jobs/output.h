/*
 * A job's one stream of results: standard output, or a file that appears whole or not at all and
 * is compressed if its name says so. Each worker writes through a port of its own.
 *
 *     output_open(); [ output_write() ]; in each worker { port_open() ... port_finish();
 *     port_close() }; output_commit(); output_close()
 *
 * Between port_begin() and port_end(), records form a piece, and pieces come out in the order of
 * their tickets. Records written outside a piece come out in any order, but whole, and a lone
 * port's in the order written. Ports that are open together all work the one way or the other.
 * Teams may follow one another on an output.
 */
#ifndef JOBS_OUTPUT_H
#define JOBS_OUTPUT_H

#include "io/atomic.h"
#include "jobs/input.h"
#include "shuffle/worker.h"
#include "sort/entry.h"

struct output;

struct output_options {
    const char *path; /* NULL is standard output; stays the caller's */
    bool sync;        /* --fsync */
    /* Optional. An output that replaces one of their files is always synced. */
    const struct input *inputs[2];
    uint64_t expected_bytes;    /* for the choice of direct I/O; 0 or UINT64_MAX if unknown */
    struct announcer announcer; /* of a file that takes the place of `path` */
};

/* Open it before the long work, so that a bad path fails early. Nothing is written yet. */
faro_status output_open(struct faro_engine *engine, const struct output_options *options,
                        struct output **output);
/* Appends bytes that are not records, such as input->top, while no port is open. */
faro_status output_write(struct output *output, struct bytes bytes);
faro_status output_commit(struct output *output);
/* Discards a file that was not committed. Takes NULL. */
void output_close(struct output *output);

/* What a port takes from the budget to hold `piece_bytes`. Its encoder is set aside already. */
size_t output_port_bytes(const struct output *output, size_t piece_bytes);

/* Starts as zeroes. The fields are private. */
struct port {
    uint8_t *at, *end; /* the free part of the buffer */
    uint64_t records;  /* not yet in the statistics */
    struct port_state *state;
};

/*
 * A piece of up to `piece_bytes` is made without waiting for its turn; a longer one waits when
 * that is full. Outside pieces, 256 KiB is plenty. Memory is taken as it is needed.
 */
faro_status port_open(struct port *port, struct output *output, struct worker *worker,
                      size_t piece_bytes);
/* Returns when all that went into the port has been written. */
faro_status port_finish(struct port *port);
/* Drops what port_finish() has not written. Takes a zeroed port. */
void port_close(struct port *port);

/* Tickets start at 0, and each piece names the next. A piece may be empty. */
void port_begin(struct port *port, uint64_t ticket);
faro_status port_end(struct port *port, uint64_t next_ticket);

/* Writes the selected values. */
faro_status port_gather(struct port *port, const struct selection *selection);
/* Writes `count` whole records that lie back to back. */
faro_status port_write(struct port *port, struct bytes records, uint64_t count);
/* The same, for records that lie in two parts. Neither needs memory to match their length. */
faro_status port_write_parts(struct port *port, struct bytes head, struct bytes tail,
                             uint64_t count);

/* The slow half of port_room(). */
faro_status port_make_room(struct port *port, size_t size);

/* Gives room for a record of up to `size` bytes, followed by SLACK_BYTES. */
static inline faro_status port_room(struct port *port, size_t size, uint8_t **room)
{
    if (UNLIKELY(size > (size_t)(port->end - port->at)))
        TRY(port_make_room(port, size));
    *room = port->at;
    return FARO_OK;
}

/* Ends the record that was written in the room. */
static inline void port_advance(struct port *port, size_t size)
{
    port->at += size;
    port->records++;
}

#endif
