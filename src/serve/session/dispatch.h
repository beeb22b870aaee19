/* Reads a connection's requests, and gives each to the session or to its handler. */
#ifndef SERVE_SESSION_DISPATCH_H
#define SERVE_SESSION_DISPATCH_H

#include "serve/session/connection.h"

/*
 * Answers requests while the queue has room. Reads the socket at most once. *readable is whether
 * the socket may have more. A failure other than DEFERRED ends the connection.
 */
faro_status dispatch_requests(struct connection *connection, struct server_thread *thread,
                              bool *readable);

#endif
