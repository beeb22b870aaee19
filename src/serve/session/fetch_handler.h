/* Answers the requests about executors, their blocks and datasets. Any may be DEFERRED. */
#ifndef SERVE_SESSION_FETCH_HANDLER_H
#define SERVE_SESSION_FETCH_HANDLER_H

#include "serve/session/connection.h"

/* Each queues one reply. A failure ends the connection. */
faro_status fetch_answer_chunk(struct connection *connection, const struct wire_request *request);
faro_status fetch_answer_stream(struct connection *connection, struct bytes text,
                                struct server_thread *thread);

/* Carries out `rpc`, which is `request` decoded, and writes the body of its response. */
faro_status fetch_call(struct connection *connection, const struct rpc *rpc, struct bytes request,
                       struct server_thread *thread, struct wire_writer *body);

#endif
