/* Reads a connection's requests, carries them out, and queues their replies. */
#ifndef SERVE_SESSION_DISPATCH_H
#define SERVE_SESSION_DISPATCH_H

#include "serve/session/connection.h"

/*
 * Goes on while the queue has room, and reads the socket once at most. *readable is whether the
 * socket may have more. A failure other than DEFERRED ends the connection.
 */
faro_status dispatch_requests(struct connection *connection, struct server_thread *thread,
                              bool *readable);
/* Turns a block's reply into a failure with this thread's message. */
faro_status answer_block_failure(struct connection *connection, struct reply *reply);

#endif
