/*
 * Who is at the other end of a connection. Until a session is open, its requests come here and
 * reach no handler.
 */
#ifndef SERVE_SESSION_SESSION_H
#define SERVE_SESSION_SESSION_H

#include <stdatomic.h>

#include "serve/auth/key_exchange.h"
#include "serve/auth/sasl.h"
#include "serve/transport/request.h"

/* As long as Spark's clients wait for each step. */
#define HANDSHAKE_SECONDS_MAX 30
#define SESSION_APP_BYTES_MAX 256

enum session_state {
    SESSION_OPEN,
    SESSION_NEW,
    SESSION_DECLINED_AES, /* Spark's client may go on with SASL */
    SESSION_CHALLENGED,
    /* Encryption has begun. If the first request decrypts, the client has the same keys. */
    SESSION_KEYED,
    SESSION_FAILED,
};

/* What the sessions of a server share. */
struct session_policy {
    struct security security;
    uint64_t handshakes_max;
    _Atomic uint64_t handshakes; /* sessions that are not open */
};

struct session {
    struct session_policy *policy;
    enum session_state state;
    uint64_t began_ns;
    struct sasl_hex nonce;
    size_t app_size;
    uint8_t app[SESSION_APP_BYTES_MAX];
};

/* What OpenSSL may hold for each session. */
size_t session_memory_bytes(const struct session_policy *policy);

/* `session` is zeroed. End it even after a failure. Only the accepting thread calls this. */
faro_status session_begin(struct session *session, struct session_policy *policy,
                          struct transport *transport);
void session_end(struct session *session);

/* Like request_measure(), with the lower limit of a handshake while that lasts. */
faro_status session_measure(const struct session *session, struct bytes input, size_t *size);
/* Whether a request that has just been decoded may go to a handler. */
bool session_admit(struct session *session);
/*
 * Handles a request that was not admitted as a step of the handshake, and writes the response.
 * After a failure the caller sends the message instead, and closes if the state is SESSION_FAILED.
 */
faro_status session_answer(struct session *session, struct transport *transport,
                           const struct wire_request *request, struct wire_writer *frame);

/* For every request that names an application. */
faro_status session_check_app(const struct session *session, struct bytes app);

#endif
