/*
 * The handshake of Spark's AES engine. Each end sends a fresh X25519 public key, sealed with
 * AES-GCM under a key made from the secret. Both then derive the keys of the connection.
 *
 *     message   | u8 RPC_KEY_EXCHANGE | str app | str salt | str: nonce, public key, tag |
 *
 * A client's message can be replayed, and is then answered. Only its author can derive the keys.
 */
#ifndef SERVE_AUTH_KEY_EXCHANGE_H
#define SERVE_AUTH_KEY_EXCHANGE_H

#include "serve/auth/security.h"
#include "serve/transport/transport.h"
#include "serve/transport/wire.h"

/* The longest frame of the key exchange or of SASL. */
#define HANDSHAKE_FRAME_BYTES_MAX (4 * KIB)

struct key_pair {
    uint8_t private_key[32], public_key[32];
};

/* The client's two steps. `message` has room for HANDSHAKE_FRAME_BYTES_MAX. */
faro_status key_exchange_begin(const struct security *security, struct bytes app,
                               struct key_pair *pair, struct wire_writer *message);
faro_status key_exchange_finish(const struct security *security, const struct key_pair *pair,
                                struct bytes message, struct bytes answer, struct aes_keys *keys);

/* The server's step. */
faro_status key_exchange_answer(const struct security *security, struct bytes message,
                                struct wire_writer *answer, struct aes_keys *keys);

#endif
