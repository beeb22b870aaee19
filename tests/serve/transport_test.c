/* Encrypted transports over a socket that takes little at a time. */
#include "serve/transport/transport.h"

#include <dlfcn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "serve/transport/openssl.h"
#include "serve/transport/tls.h"
#include "support/support.h"

SANDBOX_SUITE(transport);

#define STREAM_BYTES (2 * MIB)

static uint8_t sent[STREAM_BYTES], received[STREAM_BYTES];

static void open_pair(struct transport *a, struct transport *b)
{
    int ends[2];
    cr_assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    cr_assert(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){20011}, sizeof(int)) == 0);
    *a = (struct transport){.fd = ends[0]};
    *b = (struct transport){.fd = ends[1]};
}

/* Offers other bytes each time, as the server may. `sent` ends up with those that were taken. */
static void pump(struct transport *from, struct transport *to)
{
    uint64_t seed = 1;
    size_t short_sends = 0;
    for (size_t out = 0, in = 0; in < STREAM_BYTES;) {
        size_t size = 1 + random_below(&seed, 150 * KIB);
        size = MIN(size, STREAM_BYTES - out);
        memset(sent + out, (int)random_next(&seed), size);
        ssize_t moved = size ? transport_send(from, sent + out, size, 0) : transport_flush(from);
        cr_assert(moved >= 0 || errno == EAGAIN, "%s", message_get());
        short_sends += moved < (ssize_t)size;
        out += MAX(moved, 0);

        size = 1 + random_below(&seed, 50 * KIB);
        moved = transport_receive(to, received + in, MIN(size, STREAM_BYTES - in));
        cr_assert(moved > 0 || (moved < 0 && errno == EAGAIN), "%s", message_get());
        in += MAX(moved, 0);
    }
    cr_assert_gt(short_sends, 20);
    transport_close(from);
    transport_close(to);
}

Test(transport, aes_is_one_stream_however_the_socket_cuts_it)
{
    struct transport from, to;
    assert_ok(openssl_load());
    struct aes_keys keys = {.key = {7}, .key_bytes = 16};
    /* The counter soon carries into its upper half. */
    store_be64(keys.send_counter + 8, UINT64_MAX - 1000);
    open_pair(&from, &to);
    assert_ok(transport_start_aes(&from, &keys, 5));
    pump(&from, &to);

    cr_assert_arr_eq(sent, received, 5);
    write_file("sent", sent + 5, STREAM_BYTES - 5);
    write_file("received", received + 5, STREAM_BYTES - 5);
    assert_shell("openssl enc -d -aes-128-ctr -K 07%030d -iv %016dfffffffffffffc17 -in received | "
                 "cmp - sent",
                 0, 0);
}

static void open_tls_pair(struct transport *server, struct transport *client)
{
    assert_shell("openssl req -x509 -newkey ed25519 -nodes -subj /CN=a -keyout key -out crt");
    SSL_CTX *server_context, *client_context;
    assert_ok(openssl_load());
    assert_ok(tls_open_server("crt", "key", &server_context));
    assert_ok(tls_open_client("crt", &client_context));
    open_pair(server, client);
    assert_ok(transport_start_tls(server, server_context, NULL));
    assert_ok(transport_start_tls(client, client_context, "a"));
    openssl.SSL_CTX_free(server_context);
    openssl.SSL_CTX_free(client_context);
    for (int waiting = 1; waiting;) {
        waiting = transport_connect_tls(client);
        cr_assert(!waiting || errno == EAGAIN, "%s", message_get());
        transport_flush(client);
        cr_assert(transport_receive(server, received, 1) < 0 && errno == EAGAIN);
    }
}

Test(transport, tls_delivers_just_what_it_took)
{
    struct transport from, to;
    open_tls_pair(&from, &to);
    pump(&from, &to);
    cr_assert(memcmp(sent, received, STREAM_BYTES) == 0);
}

Test(transport, tls_records_without_data_do_not_hold_the_thread)
{
    struct transport server, client;
    open_tls_pair(&server, &client);
    typeof(SSL_key_update) *update_key = dlsym(dlopen("libssl.so.3", RTLD_NOW), "SSL_key_update");
    for (int i = 0; i < 5000; i++)
        cr_assert(update_key(client.tls, SSL_KEY_UPDATE_NOT_REQUESTED) &&
                  transport_connect_tls(&client) == 0);
    cr_assert(transport_send(&client, "x", 1, 0) == 1 && !transport_has_unsent(&client));
    unsigned calls = 1;
    for (; transport_receive(&server, received, 1) != 1; calls++)
        cr_assert(errno == EAGAIN && calls < 1000, "%s", message_get());
    cr_assert(received[0] == 'x' && calls > 1);
    transport_close(&server);
    transport_close(&client);
}
