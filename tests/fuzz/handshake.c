/*
 * Both ends of SASL and of the key exchange. No seed was made with the secret, so nothing may open
 * a session or satisfy a client.
 */
#include "fuzz/fuzz.h"
#include "serve/session/session.h"
#include "serve/transport/openssl.h"

#define SECRET "not the secret of any seed"

static void check_client(const struct security *security, struct bytes reply)
{
    uint8_t buffer[HANDSHAKE_FRAME_BYTES_MAX / 2];
    struct wire_writer response = {buffer, sizeof buffer, 0};
    struct sasl_hex expected;
    struct aes_keys keys;
    if (sasl_respond(security->secret, reply, &response, &expected) == FARO_OK)
        require(response.size <= sizeof buffer && sasl_check_proof(&expected, reply) != FARO_OK);
    require(key_exchange_finish(security, &(struct key_pair){0}, reply, reply, &keys) != FARO_OK);
}

static void check_server(struct session_policy *policy, struct bytes input)
{
    struct transport transport = {.fd = -1};
    struct session session = {0};
    struct wire_request request;
    unsigned steps = 0;
    require_ok(session_begin(&session, policy, &transport));
    for (size_t size; session.state != SESSION_FAILED &&
                      session_measure(&session, input, &size) == FARO_OK && size &&
                      size <= input.size &&
                      request_decode(fuzz_take(&input, size), &request) == FARO_OK;) {
        uint8_t buffer[HANDSHAKE_FRAME_BYTES_MAX];
        struct wire_writer frame = {buffer, sizeof buffer, 0};
        session_answer(&session, &transport, &request, &frame);
        require(!session_admit(&session) && frame.size <= sizeof buffer && ++steps <= 3);
    }
    session_end(&session);
    require(transport_is_clear(&transport) && !policy->handshakes);
}

void fuzz_handshake(struct bytes input)
{
    struct session_policy policy = {.security.secret = bytes_of_string(SECRET),
                                    .handshakes_max = 1};
    require_ok(openssl_load());
    check_client(&policy.security, input);
    check_server(&policy, input);
    policy.security.aes_version = 2;
    check_server(&policy, input);
}
