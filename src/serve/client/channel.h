/*
 * A connection to `faro serve` that reconnects by itself, and its pending requests.
 *
 * Requests are pipelined, and answered in order. They are stateless, so after a lost connection, a
 * timeout or a malformed reply, the unanswered ones are simply sent again on a new connection.
 * There is no thread: bytes move only within channel_wait(), and wait in socket buffers meanwhile.
 */
#ifndef SERVE_CLIENT_CHANNEL_H
#define SERVE_CLIENT_CHANNEL_H

#include "base/stats.h"
#include "dataset/dataset.h"
#include "serve/auth/security.h"

#define MANIFEST_MEMBER UINT32_MAX /* a `member` that asks for the manifest */

struct client_target {
    const char *address;      /* HOST, HOST:PORT or [IPV6]:PORT */
    const char *path;         /* of the dataset, on the server */
    uint64_t timeout_seconds; /* the longest wait for one reply, over all attempts */
    struct security_options security;
};

/* While it is pending, the channel owns it and its `data`, unless the channel has failed. */
struct range_request {
    uint32_t member;
    enum map_file file;
    uint64_t offset;
    size_t size; /* for the manifest, cut to what there was */
    uint8_t *data;

    bool pending;
    struct range_request *next;
};

struct client_channel;

/* The target's strings must outlast the channel. */
faro_status channel_open(const struct client_target *target, struct stats *stats,
                         struct client_channel **channel);
/* Takes NULL. */
void channel_close(struct client_channel *channel);

/* Makes later requests fail if the dataset is replaced. Call it before asking for a member. */
void channel_bind(struct client_channel *channel, const struct dataset *dataset);

void channel_submit(struct client_channel *channel, struct range_request *request);
/* Returns once `request` is not pending. A failure is final, and never FARO_E_CORRUPT. */
faro_status channel_wait(struct client_channel *channel, const struct range_request *request);
bool channel_failed(const struct client_channel *channel);

#endif
