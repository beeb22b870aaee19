/*
 * One client, served a turn at a time.
 *
 *     socket --> input --> answer.c --> queue of replies --> transmit.c --> socket
 *
 * A connection has one owner at a time: its loop, or a lane while it needs a disk. Replies go out
 * in request order. While the queue is full nothing is read, which pushes back on the client.
 *
 * A queued reply only names its block. Files and buffers are taken for the moment of sending, so
 * a client that stops reading holds one file and no data.
 */
#ifndef SERVE_CONNECTION_H
#define SERVE_CONNECTION_H

#include "serve/blocks.h"
#include "serve/poller.h"
#include "serve/registry.h"
#include "serve/shelf.h"

#define CONNECTION_REPLIES POLLER_BATCH
#define CONNECTION_INPUT_BYTES (4 * KIB)
#define CONNECTION_STREAMS_MAX 16384
#define CONNECTION_BYTES_MAX (64 * MIB)

/* What all of a server's connections share. */
struct service {
    struct budget *budget;
    struct log log;
    struct roots roots;
    struct registry registry;
    struct shelf shelf;
    struct file_cache files;
    struct lane registrar; /* the one thread that changes the registry */
    struct lane chores;    /* for requests that touch several disks: removal and diagnosis */
};

/* What a connection waits for. */
enum next {
    NEXT_NOTHING, /* it can go on */
    NEXT_READABLE,
    NEXT_WRITABLE,
    NEXT_LANE, /* the runner's `wanted` */
    NEXT_CLOSE,
};

/* Heap that counts against the connection's limit. */
struct held {
    uint8_t *data;
    size_t size;
};

/* The blocks of one fetch, to be asked for in order. */
struct fetch {
    TAILQ_ENTRY(fetch) link;
    int64_t stream;
    struct source *executor; /* NULL if it is not registered */
    uint32_t next, count;
    struct block blocks[];
};
#define FETCH_BYTES(count) (sizeof(struct fetch) + (count) * sizeof(struct block))

struct reply {
    struct source *source; /* NULL if `text` is the whole reply */
    struct held text;      /* otherwise the id, for a stream request */
    int64_t stream;
    int32_t chunk;
    bool is_stream;
    bool cold; /* some of it was not in the page cache */
    uint64_t asked_ns;
    struct block block;
    struct block_bytes bytes;
};

struct connection {
    struct service *service;
    int fd;
    char peer[64];
    size_t held_bytes;
    uint64_t asked_ns;        /* all that has been received had come by then */
    size_t backlog_bytes;     /* and so had this much that is still in the socket */
    uint64_t active_ns;       /* when bytes last moved */
    unsigned vain_turns;      /* on lanes, since then */
    uint64_t counts[METRICS]; /* for the log, at the end of the turn */

    struct held long_frame; /* stands in for `input` while a frame is too long for that */
    size_t input_begin, input_end;
    uint64_t skip_bytes;
    bool input_ended;

    TAILQ_HEAD(, fetch) fetches;
    unsigned fetch_count;
    int64_t last_stream;

    unsigned first_reply, reply_count;
    uint64_t sent_bytes; /* of the first reply, with its head */
    bool corked;

    /* The loop's. */
    struct loop *loop;
    LIST_ENTRY(connection) in_loop;
    struct task task;
    enum next next;
    bool armed;

    struct reply replies[CONNECTION_REPLIES];
    uint8_t input[CONNECTION_INPUT_BYTES];
};

/* On success the socket, which is non-blocking, is the connection's. */
faro_status connection_open(struct service *service, int fd, const char *peer,
                            struct connection **connection);
void connection_close(struct connection *connection);
/* Whether closing it would cut no request short. */
bool connection_is_quiet(const struct connection *connection);

faro_status connection_resize(struct connection *connection, struct held *held, size_t size);
void connection_free(struct connection *connection, struct held *held);
void connection_pop_reply(struct connection *connection);
void connection_close_fetch(struct connection *connection, struct fetch *fetch);
/* Logs this thread's message as the reason. Returns NEXT_CLOSE. */
enum next connection_refuse(struct connection *connection);

static inline struct reply *connection_reply(struct connection *connection, unsigned number)
{
    return &connection->replies[(connection->first_reply + number) % CONNECTION_REPLIES];
}

#endif
