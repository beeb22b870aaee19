/*
 * One client, served a turn at a time.
 *
 *     transport --> input --> session or handler --> queue of replies --> transport
 *
 * A connection has one owner at a time: its loop, or a blocking pool while it needs a disk. Replies
 * go out in request order. While the queue is full nothing is read, which slows the client down.
 *
 * A queued reply only names its block. Files and buffers are taken for the moment of sending, so
 * a client that stops reading holds one file and no data.
 */
#ifndef SERVE_SESSION_CONNECTION_H
#define SERVE_SESSION_CONNECTION_H

#include "serve/fetch/blocks.h"
#include "serve/fetch/dataset_cache.h"
#include "serve/fetch/registry.h"
#include "serve/session/session.h"
#include "serve/transport/poller.h"

#define CONNECTION_REPLIES POLLER_BATCH
#define CONNECTION_INPUT_BYTES (4 * KIB)
#define CONNECTION_STREAMS_MAX 16384
#define CONNECTION_BYTES_MAX (64 * MIB)

/* What all of a server's connections share. */
struct service {
    struct budget *budget;
    struct log log;
    struct session_policy policy;
    struct roots roots;
    struct registry registry;
    struct dataset_cache datasets;
    struct file_cache files;
    struct blocking_pool registry_pool;    /* the one thread that changes the registry */
    struct blocking_pool maintenance_pool; /* for work on several disks: removal, diagnosis */
    struct merger *merger;                 /* NULL without --push */
};

/* What a connection waits for. */
enum next_step {
    NEXT_NOTHING, /* it can go on */
    NEXT_READABLE,
    NEXT_WRITABLE,
    NEXT_POOL, /* the thread's `wanted_pool` */
    NEXT_CLOSE,
};

/* Allocated memory that counts against the connection's limit. */
struct connection_buffer {
    uint8_t *data;
    size_t size;
};

/* The blocks of one fetch, to be asked for in order. */
struct fetch {
    TAILQ_ENTRY(fetch) link;
    int64_t stream;
    struct block_store *executor; /* NULL if it is not registered */
    uint32_t next, count;
    struct block_id blocks[];
};
#define FETCH_BYTES(count) (sizeof(struct fetch) + (count) * sizeof(struct block_id))

struct reply {
    struct block_store *store;     /* NULL if `text` is the whole reply */
    struct connection_buffer text; /* with a `store`: the id of a stream request */
    int64_t stream;
    int32_t chunk;
    bool is_stream;
    bool is_piece; /* `text` lies in the connection's `long_reply` */
    bool cold;     /* some of it was not in the page cache */
    uint64_t arrived_ns;
    struct block_id block;
    struct block_bytes bytes;
};

struct connection {
    struct service *service;
    struct transport transport;
    struct session session;
    char peer[64];
    size_t buffer_bytes;
    uint64_t arrived_ns;      /* the bytes read so far arrived no later than this */
    size_t backlog_bytes;     /* unread bytes that had also arrived by then */
    uint64_t active_ns;       /* when bytes last moved */
    unsigned stalled_turns;   /* turns in pools since then */
    uint64_t counts[METRICS]; /* for the log, at the end of the turn */

    struct connection_buffer long_frame; /* replaces `input` while a frame is too long for it */
    size_t input_begin, input_end;
    uint64_t skip_bytes;
    bool input_ended;
    bool pushing;        /* its latest request was an upload */
    bool upload_dropped; /* the next upload's block is skipped, for lack of memory */

    TAILQ_HEAD(, fetch) fetches;
    unsigned fetch_count;
    int64_t last_stream;

    unsigned first_reply, reply_count;
    uint64_t sent_bytes; /* of the first reply, with its head */
    bool corked;
    struct connection_buffer long_reply; /* sent in pieces, before the next request's reply */
    size_t long_reply_queued;

    /* For the event loop alone. */
    struct event_loop *loop;
    LIST_ENTRY(connection) in_loop;
    struct blocking_task task;
    enum next_step next;
    bool armed;

    struct reply replies[CONNECTION_REPLIES];
    uint8_t input[CONNECTION_INPUT_BYTES];
};

/* What each connection is charged, besides its buffers. */
size_t connection_memory_bytes(const struct service *service);

/* On success the socket, which is non-blocking, is the connection's. */
faro_status connection_open(struct service *service, int fd, const char *peer,
                            struct connection **connection);
void connection_close(struct connection *connection);
/* Whether closing it would cut no request short. */
bool connection_is_quiet(const struct connection *connection);

/* Fails if the connection would hold more than its share of the budget. */
faro_status connection_resize(struct connection *connection, struct connection_buffer *buffer,
                              size_t size);
/* Fails only if the whole budget is in use. */
faro_status connection_resize_unlimited(struct connection *connection,
                                        struct connection_buffer *buffer, size_t size);
void connection_free(struct connection *connection, struct connection_buffer *buffer);
void connection_pop_reply(struct connection *connection);
void connection_close_fetch(struct connection *connection, struct fetch *fetch);
/* Logs this thread's message as the reason. Returns NEXT_CLOSE. */
enum next_step connection_refuse(struct connection *connection);

static inline struct reply *connection_reply(struct connection *connection, unsigned number)
{
    return &connection->replies[(connection->first_reply + number) % CONNECTION_REPLIES];
}

#endif
