/*
 * A connection to `faro serve` that mends itself, and the requests that wait on it.
 *
 * Requests are pipelined, and answered in order. They are stateless, so after a lost connection, a
 * silence or a reply that makes no sense, the unanswered ones are simply sent again on a new one.
 * There is no thread: bytes move only within link_wait(), and the kernel's buffers bridge the gaps.
 */
#ifndef SERVE_CLIENT_LINK_H
#define SERVE_CLIENT_LINK_H

#include "shuffle/dataset.h"

#define LINK_MANIFEST UINT32_MAX /* as a member */

struct client_target {
    const char *address;      /* HOST, HOST:PORT or [IPV6]:PORT */
    const char *path;         /* of the dataset, on the server */
    uint64_t timeout_seconds; /* the longest wait for one reply, over all attempts */
};

/* It and `data` are the link's while it is pending, unless the link has failed. */
struct link_request {
    uint32_t member;
    enum map_file file;
    uint64_t offset;
    size_t size; /* for the manifest, cut to what there was */
    uint8_t *data;

    bool pending;
    struct link_request *next;
};

struct link;

/* The target's texts must outlast the link. */
faro_status link_open(const struct client_target *target, struct stats *stats, struct link **link);
/* Takes NULL. */
void link_close(struct link *link);

/* From now on the server must have this very dataset. Needed before asking for a member. */
void link_bind(struct link *link, const struct dataset *dataset);

void link_submit(struct link *link, struct link_request *request);
/* Returns once `request` is not pending. A failure is final, and never FARO_E_CORRUPT. */
faro_status link_wait(struct link *link, const struct link_request *request);
bool link_failed(const struct link *link);

#endif
