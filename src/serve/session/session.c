#include "serve/session/session.h"

#include <inttypes.h>

#include "base/machine.h"

size_t session_memory_bytes(const struct session_policy *policy)
{
    return (policy->security.tls ? TRANSPORT_TLS_BYTES : 0) +
           (policy->security.aes_version ? TRANSPORT_AES_BYTES : 0);
}

faro_status session_begin(struct session *session, struct session_policy *policy,
                          struct transport *transport)
{
    const struct security *security = &policy->security;
    session->policy = policy;
    if (!security->secret.size && !security->tls)
        return FARO_OK;
    session->state = security->secret.size ? SESSION_NEW : SESSION_KEYED;
    session->began_ns = machine_now_ns();
    if (policy->handshakes++ >= policy->handshakes_max)
        return fail(FARO_E_LIMIT,
                    "%" PRIu64 " connections have not finished their handshakes; that may be half "
                    "of {max-connections}",
                    policy->handshakes_max);
    return security->tls ? transport_start_tls(transport, security->tls, NULL) : FARO_OK;
}

static void open_session(struct session *session)
{
    session->state = SESSION_OPEN;
    session->policy->handshakes--;
}

void session_end(struct session *session)
{
    if (session->state != SESSION_OPEN)
        session->policy->handshakes--;
}

faro_status session_measure(const struct session *session, struct bytes input, size_t *size)
{
    faro_status status = request_measure(input, size);
    unsigned version = session->policy->security.aes_version;
    if (LIKELY(session->state == SESSION_OPEN))
        return status;
    if (session->state == SESSION_KEYED && status != FARO_OK && version)
        return fail(status,
                    "its first request does not decrypt; set spark.network.crypto.authEngineVersion"
                    " to %u and leave spark.network.crypto.cipher alone, or change {encrypt}",
                    version);
    if (session->state != SESSION_KEYED && *size > HANDSHAKE_FRAME_BYTES_MAX)
        return fail(FARO_E_LIMIT, "a frame of %zu bytes comes before authentication", *size);
    return status;
}

bool session_admit(struct session *session)
{
    if (UNLIKELY(session->state == SESSION_KEYED))
        open_session(session);
    return session->state == SESSION_OPEN;
}

faro_status session_check_app(const struct session *session, struct bytes app)
{
    struct bytes own = {session->app, session->app_size};
    if (!session->policy->security.secret.size || bytes_equal(app, own))
        return FARO_OK;
    return fail(FARO_E_ARGUMENT, "this connection is for application %s, not %s",
                quoted_text(own).text, quoted_text(app).text);
}

static faro_status take_app(struct session *session, struct wire_reader *message)
{
    struct bytes app = wire_get_str(message);
    if (session->state == SESSION_CHALLENGED)
        return session_check_app(session, app);
    if (app.size > sizeof session->app)
        return fail(FARO_E_LIMIT, "an application's id is beyond the limit of %zu bytes",
                    sizeof session->app);
    memcpy(session->app, app.data, session->app_size = app.size);
    return FARO_OK;
}

static faro_status answer_sasl(struct session *session, struct wire_reader *message,
                               struct wire_writer *frame)
{
    const struct security *security = &session->policy->security;
    if (security->aes_version)
        return fail(FARO_E_ARGUMENT,
                    "this server encrypts; set spark.network.crypto.enabled, or give faro cat "
                    "{encrypt aes-v%u}",
                    security->aes_version);
    struct bytes token = wire_get_str(message);
    if (!wire_read_whole(message))
        return fail(FARO_E_INPUT, "a message of SASL is malformed");
    if (session->state == SESSION_CHALLENGED) {
        TRY(sasl_check_response(security->secret, &session->nonce, token, frame));
        open_session(session);
    } else {
        TRY(sasl_challenge(&session->nonce, frame));
        session->state = SESSION_CHALLENGED;
    }
    return FARO_OK;
}

static faro_status answer_key_exchange(struct session *session, struct transport *transport,
                                       struct bytes message, struct wire_writer *frame)
{
    const struct security *security = &session->policy->security;
    if (!security->aes_version) {
        session->state = SESSION_DECLINED_AES;
        return fail(FARO_E_ARGUMENT, "this server was not started with {encrypt}%s",
                    security->tls ? "" : ", so a client that goes on with SASL is not encrypted");
    }
    struct aes_keys keys;
    faro_status status = key_exchange_answer(security, message, frame, &keys)
                             ?: transport_start_aes(transport, &keys, frame->size);
    explicit_bzero(&keys, sizeof keys);
    if (status == FARO_OK)
        session->state = SESSION_KEYED;
    return status;
}

static faro_status take_step(struct session *session, struct transport *transport,
                             const struct wire_request *request, struct wire_writer *frame)
{
    struct wire_reader message = {.rest = request->body};
    uint8_t kind = request->type == WIRE_RPC_REQUEST ? wire_get_u8(&message) : 0;
    if (kind != RPC_SASL && (kind != RPC_KEY_EXCHANGE || session->state != SESSION_NEW))
        return fail(FARO_E_ARGUMENT, "this server wants a secret; set spark.authenticate, or give "
                                     "faro cat {secret-file}");
    TRY(take_app(session, &message));
    return kind == RPC_SASL ? answer_sasl(session, &message, frame)
                            : answer_key_exchange(session, transport, request->body, frame);
}

faro_status session_answer(struct session *session, struct transport *transport,
                           const struct wire_request *request, struct wire_writer *frame)
{
    enum session_state before = session->state;
    wire_begin_rpc(frame, WIRE_RPC_RESPONSE, request->id);
    faro_status status = take_step(session, transport, request, frame);
    wire_end_rpc(frame, 0);
    /* A step that does not advance the state is fatal, so a connection gets one guess. */
    if (session->state == before)
        session->state = SESSION_FAILED;
    return status;
}
