/*
 * Sends a connection's replies.
 *
 * Heads and small blocks are gathered in the thread's buffer and leave in one send. A large block
 * ends the batch, and follows its head by sendfile(), with no copy, unless it must be encrypted.
 * What the socket does not take is gathered again later, which costs a copy from the page cache and
 * saves keeping it.
 */
#ifndef SERVE_SESSION_TRANSMIT_H
#define SERVE_SESSION_TRANSMIT_H

#include "serve/session/connection.h"

/* Sends what the transport has kept, then some of the queue. */
enum next_step transmit(struct connection *connection, struct server_thread *thread);

#endif
