/* Adds replies to a connection's queue, which has room. A failure here ends the connection. */
#ifndef SERVE_SESSION_REPLY_H
#define SERVE_SESSION_REPLY_H

#include "serve/session/connection.h"

struct reply *reply_queue(struct connection *connection, struct reply reply);
/* Copies the frame. After a failure nothing is queued, so there is room for a failure reply. */
faro_status reply_queue_frame(struct connection *connection, const struct wire_writer *frame);
faro_status reply_set_text(struct connection *connection, struct reply *reply, const void *data,
                           size_t size);
/* Takes over a whole frame of any size, which is one of the connection's buffers. */
void reply_queue_buffer(struct connection *connection, struct connection_buffer frame);
/* Queues what fits of `long_reply`. Returns whether any of it is still unsent. */
bool reply_continue_long(struct connection *connection);

/* These send this thread's message: in place of a queued block, or as a new reply. */
faro_status reply_fail_block(struct connection *connection, struct reply *reply);
faro_status reply_fail_rpc(struct connection *connection, int64_t id);
/* The same for a request of any type. A one-way message gets only a line in the log. */
faro_status reply_fail_request(struct connection *connection, const struct wire_request *request);

#endif
