#include "serve/client/handshake.h"

#include <poll.h>

#include "serve/auth/key_exchange.h"
#include "serve/auth/sasl.h"

/* One RPC at a time, waiting for each. */
struct exchange {
    const struct handshake *handshake;
    struct transport *transport;
    struct wire_writer request;
    uint8_t sent[HANDSHAKE_FRAME_BYTES_MAX], received[HANDSHAKE_FRAME_BYTES_MAX];
};

faro_status fail_transfer(ssize_t result)
{
    if (result == 0)
        return fail(FARO_E_IO, "the connection was lost");
    return errno == EPROTO ? FARO_E_IO
                           : fail(FARO_E_IO, "the connection was lost: %s", strerror(errno));
}

void print_refusal(char *text, size_t capacity, struct bytes reason)
{
    size_t size = 0;
    for (; size < MIN(reason.size, capacity - 1) && reason.data[size] != '\n'; size++)
        text[size] = (char)(reason.data[size] < ' ' ? '?' : reason.data[size]);
    text[utf8_cut(text, size)] = '\0';
}

/* Waits or fails, after a call on the transport returned `result`, which is 0 or -1. */
static faro_status wait_for(struct exchange *exchange, ssize_t result, short events)
{
    struct transport *transport = exchange->transport;
    if (result == 0 || errno != EAGAIN)
        return fail_transfer(result);
    struct pollfd wait = {transport->fd, transport_has_unsent(transport) ? POLLOUT : events, 0};
    return poll(&wait, 1, exchange->handshake->silence_ms)
               ? FARO_OK
               : fail(FARO_E_IO, "the server is silent");
}

static faro_status transfer(struct exchange *exchange, short direction, uint8_t *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t moved = direction == POLLOUT
                            ? transport_send(exchange->transport, data + done, size - done, 0)
                            : transport_receive(exchange->transport, data + done, size - done);
        if (moved > 0)
            done += moved;
        else
            TRY(wait_for(exchange, moved, direction));
    }
    return FARO_OK;
}

static struct wire_writer *begin_call(struct exchange *exchange)
{
    exchange->request = (struct wire_writer){exchange->sent, sizeof exchange->sent, 0};
    wire_begin_rpc(&exchange->request, WIRE_RPC_REQUEST, 0);
    return &exchange->request;
}

static faro_status finish_call(struct exchange *exchange, struct bytes *body)
{
    wire_end_rpc(&exchange->request, 0);
    TRY(transfer(exchange, POLLOUT, exchange->sent, exchange->request.size));
    TRY(transfer(exchange, POLLIN, exchange->received, WIRE_LENGTH_BYTES));
    uint64_t size = load_be64(exchange->received) - WIRE_LENGTH_BYTES;
    if (size > sizeof exchange->received)
        return fail(FARO_E_IO, "a reply makes no sense");
    TRY(transfer(exchange, POLLIN, exchange->received, size));

    struct wire_reader fields = {.rest = {exchange->received, size}};
    uint8_t type = wire_get_u8(&fields);
    wire_get_i64(&fields);
    *body = wire_get_str(&fields);
    if (!wire_read_whole(&fields) || (type != WIRE_RPC_RESPONSE && type != WIRE_RPC_FAILURE))
        return fail(FARO_E_IO, "a reply makes no sense");
    if (type == WIRE_RPC_RESPONSE)
        return FARO_OK;
    char reason[MESSAGE_BYTES / 2];
    print_refusal(reason, sizeof reason, *body);
    return fail(FARO_E_ARGUMENT, "authentication was refused: %s", reason);
}

static faro_status call_sasl(struct exchange *exchange, struct bytes token, struct bytes *answer)
{
    struct wire_writer *request = begin_call(exchange);
    wire_put_u8(request, RPC_SASL);
    wire_put_str(request, bytes_of_string(exchange->handshake->app));
    wire_put_str(request, token);
    return finish_call(exchange, answer);
}

static faro_status run_sasl(struct exchange *exchange)
{
    uint8_t buffer[HANDSHAKE_FRAME_BYTES_MAX / 2];
    struct wire_writer response = {buffer, sizeof buffer, 0};
    struct sasl_hex expected;
    struct bytes challenge, proof;
    TRY(call_sasl(exchange, (struct bytes){0}, &challenge));
    TRY(sasl_respond(exchange->handshake->security->secret, challenge, &response, &expected));
    TRY(call_sasl(exchange, (struct bytes){buffer, response.size}, &proof));
    return sasl_check_proof(&expected, proof);
}

static faro_status exchange_keys(struct exchange *exchange, struct key_pair *pair,
                                 struct aes_keys *keys)
{
    const struct handshake *handshake = exchange->handshake;
    struct wire_writer *request = begin_call(exchange);
    size_t start = request->size;
    TRY(key_exchange_begin(handshake->security, bytes_of_string(handshake->app), pair, request));
    struct bytes message = {request->data + start, request->size - start}, answer;
    TRY(finish_call(exchange, &answer));
    TRY(key_exchange_finish(handshake->security, pair, message, answer, keys));
    return transport_start_aes(exchange->transport, keys, 0);
}

static faro_status run_aes(struct exchange *exchange)
{
    struct key_pair pair;
    struct aes_keys keys;
    faro_status status = exchange_keys(exchange, &pair, &keys);
    explicit_bzero(&pair, sizeof pair);
    explicit_bzero(&keys, sizeof keys);
    return status;
}

static faro_status run_tls(struct exchange *exchange)
{
    const struct handshake *handshake = exchange->handshake;
    TRY(transport_start_tls(exchange->transport, handshake->security->tls, handshake->host));
    while (transport_connect_tls(exchange->transport) != 0) {
        if (errno == EPROTO)
            return FARO_E_ARGUMENT;
        TRY_AT(wait_for(exchange, -1, POLLIN), "cannot start TLS");
    }
    return FARO_OK;
}

faro_status handshake_run(const struct handshake *handshake, struct transport *transport)
{
    const struct security *security = handshake->security;
    struct exchange exchange = {.handshake = handshake, .transport = transport};
    if (security->tls)
        TRY(run_tls(&exchange));
    if (security->aes_version)
        return run_aes(&exchange);
    return security->secret.size ? run_sasl(&exchange) : FARO_OK;
}
