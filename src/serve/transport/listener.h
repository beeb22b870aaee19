/* The listening socket. */
#ifndef SERVE_TRANSPORT_LISTENER_H
#define SERVE_TRANSPORT_LISTENER_H

#include <sys/socket.h>

#include "base/status.h"
#include "base/text.h"

struct listener {
    int fd; /* non-blocking */
    struct short_text address;
    bool loopback;
};

/* `address` is HOST:PORT, or [HOST]:PORT for IPv6. */
faro_status listener_open(struct listener *listener, const char *address);
/* Returns a non-blocking socket, or -1 and errno. */
int listener_accept(const struct listener *listener, struct short_text *peer);
/* May be called twice. */
void listener_close(struct listener *listener);

bool address_is_loopback(const struct sockaddr *address);

#endif
