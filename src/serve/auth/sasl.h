/*
 * Spark's SASL: DIGEST-MD5 (RFC 2831) with a fixed user and realm. Each end proves that it knows
 * the secret. The bytes that follow are neither encrypted nor signed.
 *
 *     client                        server
 *     (empty)              -->      sasl_challenge()
 *     sasl_respond()       -->      sasl_check_response()
 *     sasl_check_proof()
 */
#ifndef SERVE_AUTH_SASL_H
#define SERVE_AUTH_SASL_H

#include "base/status.h"
#include "serve/transport/wire.h"

/* 16 random bytes, or an MD5, in hexadecimal. */
struct sasl_hex {
    char text[33];
};

faro_status sasl_challenge(struct sasl_hex *nonce, struct wire_writer *challenge);
faro_status sasl_check_response(struct bytes secret, const struct sasl_hex *nonce,
                                struct bytes response, struct wire_writer *proof);

faro_status sasl_respond(struct bytes secret, struct bytes challenge, struct wire_writer *response,
                         struct sasl_hex *expected);
faro_status sasl_check_proof(const struct sasl_hex *expected, struct bytes proof);

#endif
