/*
 * Sends a connection's replies.
 *
 * Reply headers and small blocks are gathered in the thread's buffer and leave in one send. A large
 * block ends the batch, and follows its header by sendfile(), with no copy, unless it must be
 * encrypted. What the socket does not take is read from the page cache again later, so that a slow
 * client holds no buffer.
 */
#ifndef SERVE_SESSION_TRANSMIT_H
#define SERVE_SESSION_TRANSMIT_H

#include "serve/session/connection.h"

/* Flushes the transport, then sends some of the queue. */
enum next_step transmit(struct connection *connection, struct server_thread *thread);

#endif
