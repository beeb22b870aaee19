/*
 * Sends a connection's replies.
 *
 * Heads and small blocks are gathered in the runner's buffer and leave in one send. A large block
 * ends the batch, and follows its head by sendfile(), with no copy. What the socket does not take
 * is gathered again later, which costs a copy from the page cache and saves holding it.
 */
#ifndef SERVE_TRANSMIT_H
#define SERVE_TRANSMIT_H

#include "serve/connection.h"

/* Sends some of the queue, which is not empty. */
enum next transmit(struct connection *connection, struct runner *runner);

#endif
