/* Answers the requests of push-based shuffle. Any may be DEFERRED. */
#ifndef SERVE_SESSION_PUSH_HANDLER_H
#define SERVE_SESSION_PUSH_HANDLER_H

#include "serve/session/connection.h"

/* A block is held whole before it is merged. Spark's default is to push none over 1 MiB. */
#define PUSH_BLOCK_BYTES_MAX (16 * MIB)

/* Fails, naming the option, unless the server merges. */
faro_status push_check_enabled(const struct service *service);

/*
 * Each queues its reply, if it has one, on success. After a failure the caller sends the message.
 * An upload's `block` is NULL if it could not be held.
 */
faro_status push_answer_upload(struct connection *connection, const struct wire_request *request,
                               const uint8_t *block, struct server_thread *thread);
faro_status push_answer_finalize(struct connection *connection, const struct wire_request *request,
                                 struct server_thread *thread);
faro_status push_answer_removal(struct connection *connection, const struct wire_request *request,
                                struct server_thread *thread);
faro_status push_answer_bitmaps(struct connection *connection, const struct wire_request *request,
                                struct server_thread *thread);

#endif
