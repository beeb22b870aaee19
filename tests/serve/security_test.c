/* Authentication and encryption. Spark's own client checks the same protocols in tests/spark. */
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#include "serve/auth/key_exchange.h"
#include "serve/auth/sasl.h"
#include "serve/client/handshake.h"
#include "serve/peer.h"
#include "serve/proxy.h"
#include "serve/transport/openssl.h"

SANDBOX_SUITE(serve_security);

/* Long enough for two lines of Base64. */
#define SECRET "a secret that nobody would guess, as it goes on for well over 57 bytes"
#define SASL "--secret-file secret"
#define AES_1 SASL " --encrypt aes-v1"
#define AES_2 SASL " --encrypt aes-v2"
#define TLS "--tls-cert server.crt"
#define TLS_KEY " --tls-key server.key"
#define NEW_KEY "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"

/* A certificate signs itself, unless `more` names an issuer. */
static void make_certificate(const char *name, const char *more)
{
    assert_shell("openssl req -x509 " NEW_KEY " -subj /CN=%s -keyout %s.key -out %s.crt %s", name,
                 name, name, more);
}

static void prepare(void)
{
    assert_ok(openssl_load());
    write_text("secret", SECRET "\n");
    write_text("wrong", SECRET "!\n");
    make_certificate("server", "");
    assert_shell("mkdir -p root/d{0,1,2}; seq -f 'row %%g' 150000 >in; "
                 "faro partition -n 3 -S 1M -o root/out in && faro cat root/out >all");
    write_map(1, 1, (uint64_t[]){0, 100, MIB}, 2);
}

static void start(const char *flags, const char *security)
{
    char address[32];
    serve(flags, security);
    sprintf(address, "127.0.0.1:%u", server_port);
    setenv("SERVER", address, 1);
    write_text("port", strchr(address, ':') + 1);
}

#define assert_reads(flags) assert_shell("faro cat --connect $SERVER %s out | cmp - all", flags)

static void assert_gets_nothing(const char *flags, const char *words)
{
    assert_refused(words, "faro cat --connect $SERVER %s out", flags);
    cr_assert_str_empty(shell_out());
}

static int dial_as(const char *app)
{
    struct security security = {.secret = bytes_of_string(SECRET)};
    struct transport transport = {.fd = dial()};
    assert_ok(handshake_run(&(struct handshake){&security, NULL, app, 120000}, &transport));
    return transport.fd;
}

static void assert_closed(int fd)
{
    cr_assert_eq(receive_answer(fd).type, -1);
    close(fd);
}

Test(serve_security, every_kind_gives_the_same_bytes_and_only_sasl_keeps_sendfile)
{
    static const char *const kinds[] = {SASL, AES_1, AES_2, TLS, SASL " " TLS, AES_2 " " TLS};
    FOR_EACH_BACK_END(flags)
    {
        prepare();
        for (size_t i = 0; i < COUNT_OF(kinds); i++) {
            char both[128];
            sprintf(both, "%s%s", kinds[i], strstr(kinds[i], TLS) ? TLS_KEY : "");
            start(flags, both);
            assert_reads(kinds[i]);
            /* Small reads, and a new handshake after each cut. */
            struct proxy proxy = {.mischief = {.cut_within = 500 * KIB, .seed = i + 1}};
            proxy_start(&proxy);
            assert_shell("faro cat --connect $PROXY -S 256K %s out | cmp - all", kinds[i]);
            proxy_stop(&proxy);
            cr_assert_gt(proxy.connections, 2);
            serve_stop();
            cr_assert_eq(metric("zero_copy_bytes_total") > 0, i == 0, "%s", kinds[i]);
            cr_assert(!logged("nobody would guess"));
        }
    }
}

Test(serve_security, a_client_that_differs_from_the_server_gets_nothing_and_is_told_why)
{
    prepare();
    start("", SASL);
    assert_gets_nothing("", "--secret-file");
    assert_gets_nothing("--secret-file wrong", "the secret is wrong");
    assert_gets_nothing(AES_1, "not started with --encrypt");
    assert_gets_nothing(SASL " " TLS, "cannot start TLS");
    serve_stop();
    cr_assert(metric("sent_bytes_total") == 0 && metric("failed_handshakes_total") == 2);

    start("", AES_2);
    assert_gets_nothing("", "--secret-file");
    assert_gets_nothing(SASL, "--encrypt aes-v2");
    assert_gets_nothing("--secret-file wrong --encrypt aes-v2", "the secret is wrong");
    assert_gets_nothing(AES_1, "match its --encrypt");
    serve_stop();
    cr_assert(metric("sent_bytes_total") == 0 && logged("authEngineVersion to 2"));

    start("", SASL " " TLS TLS_KEY);
    make_certificate("other", "");
    assert_gets_nothing(SASL, "--tls-cert");
    assert_gets_nothing(TLS, "--secret-file");
    assert_gets_nothing(SASL " --tls-cert other.crt", "does not vouch");
    serve_stop();
    cr_assert(metric("sent_bytes_total") == 0 && logged("TLS failed"));

    start("", "");
    assert_gets_nothing(SASL, "no --secret-file");
    serve_stop();
}

Test(serve_security, an_issuer_vouches_only_for_the_names_in_a_certificate)
{
    prepare();
    make_certificate("issuer", "");
    for (int last = 1; last <= 2; last++) {
        char more[128];
        sprintf(more, "-CA issuer.crt -CAkey issuer.key -addext subjectAltName=IP:127.0.0.%d",
                last);
        make_certificate("server", more);
        start("", TLS TLS_KEY);
        if (last == 1)
            assert_reads("--tls-cert issuer.crt");
        else
            assert_gets_nothing("--tls-cert issuer.crt", "mismatch");
        assert_reads(TLS);
        serve_stop();
    }
}

Test(serve_security, no_request_reaches_a_handler_before_the_handshake)
{
    static const char *const requests[] = {
        "0000000000000015 00 0000000000000001 00000000", /* a chunk */
        "0000000000000010 06 00000003 315f30",           /* a stream */
        "0000000000000023 03 0000000000000009 0000000e 0a 0000000161 00000001 00000000", /* dirs */
        "000000000000000e 09 00000001 13",                                /* one-way */
        "000000000000001d 0a 0000000000000009 00000000 0000000000000000", /* an upload */
        "0000000000000022 0b 0000000000000009 0000000161 00000000 00000000 00000000",
    };
    prepare();
    start("", SASL " --push");
    for (size_t i = 0; i < 2 * COUNT_OF(requests); i++) {
        int fd = dial();
        if (i % 2)
            cr_assert_eq(rpc_call_hex(fd, "ea 0000000161 00000000").type, WIRE_RPC_RESPONSE);
        send_hex(fd, requests[i / 2]);
        if (from_hex(requests[i / 2]).data[WIRE_LENGTH_BYTES] != WIRE_ONE_WAY)
            cr_assert(strstr((const char *)receive_answer(fd).body.data, "wants a secret"));
        assert_closed(fd);
    }
    serve_stop();
    cr_assert_eq(metric("failed_handshakes_total"), 2 * COUNT_OF(requests));
}

Test(serve_security, a_connection_reaches_only_its_own_application)
{
    prepare();
    start("", SASL);
    int own = dial_as("a"), other = dial_as("b");
    const char *dirs[] = {absolute("root/d0"), absolute("root/d1"), absolute("root/d2")};
    assert_body(register_dirs(own, "1", dirs, LOCAL_DIRS), "");
    int64_t stream = open_fetch(own, 1, 1, 0, 1, false);

    static const char *const calls[] = {
        "09 AE 00000000 00000001 0000000000000001 00000001 00000001 00000000 00",
        "00 AE 00000001 0000000d 73687566666c655f305f315f30",
        "07 AE 00000001 00000012 73687566666c655f305f315f302e64617461",
        "0a 0000000161 00000001 0000000131",
        "10 AE 00000000 0000000000000001 00000000 0000000000000000 00000005 4352433332",
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_failure(rpc_call_hex(other, calls[i]), WIRE_RPC_FAILURE, "application 'b', not 'a'");
    assert_failure(register_dirs(other, "1", dirs, 1), WIRE_RPC_FAILURE, "application 'b'");
    ask_chunks(other, stream, 0, 1);
    assert_failure(receive_answer(other), WIRE_CHUNK_FAILURE, "not open");
    ask_stream(other, "%lld_0", (long long)stream);
    assert_failure(receive_answer(other), WIRE_STREAM_FAILURE, "not open");
    /* Nor can it become another. */
    assert_failure(rpc_call_hex(other, "ea 0000000161 00000000"), WIRE_RPC_FAILURE, "expects no");

    ask_chunks(own, stream, 0, 1);
    assert_map_bytes(receive_answer(own), 1, 0, 100);
    close(own);
    close(other);
    serve_stop();
}

static struct answer call_sasl(int fd, struct bytes token)
{
    wire_put_str(rpc_begin(RPC_SASL, NULL), token);
    return rpc_call(fd);
}

Test(serve_security, a_replayed_sasl_response_is_refused)
{
    prepare();
    start("", SASL);
    uint8_t buffer[1024];
    struct wire_writer response = {buffer, sizeof buffer, 0};
    struct sasl_hex proof;
    int fd = dial();
    assert_ok(sasl_respond(bytes_of_string(SECRET), call_sasl(fd, bytes_of_string("")).body,
                           &response, &proof));
    struct bytes recorded = {buffer, response.size};
    assert_ok(sasl_check_proof(&proof, call_sasl(fd, recorded).body));
    close(fd);

    fd = dial();
    /* Spark's client tries AES first if it is told to, and then goes on with SASL. */
    assert_failure(rpc_call_hex(fd, "fb 0000000161"), WIRE_RPC_FAILURE, "is not encrypted");
    cr_assert_eq(call_sasl(fd, bytes_of_string("")).type, WIRE_RPC_RESPONSE);
    assert_failure(call_sasl(fd, recorded), WIRE_RPC_FAILURE, "the secret is wrong");
    assert_closed(fd);
    serve_stop();
}

Test(serve_security, a_replayed_aes_conversation_gets_no_data)
{
    prepare();
    start("", AES_1);
    struct security security = {.secret = bytes_of_string(SECRET), .aes_version = 1};
    uint8_t hello[1024], request[64], encrypted[64];
    struct wire_writer first = {hello, sizeof hello, 0}, second = {request, sizeof request, 0};
    struct key_pair pair;
    wire_begin_rpc(&first, WIRE_RPC_REQUEST, 9);
    size_t body = first.size;
    assert_ok(key_exchange_begin(&security, bytes_of_string("a"), &pair, &first));
    wire_end_rpc(&first, 0);
    wire_begin_frame(&second, WIRE_STREAM_REQUEST);
    wire_put_str(&second, bytes_of_string("faro1:-:0.data:0:1000:out"));
    wire_end_frame(&second, 0, 0);

    int fd = dial(), ends[2];
    struct aes_keys keys;
    send_bytes(fd, hello, first.size);
    assert_ok(key_exchange_finish(&security, &pair, (struct bytes){hello + body, first.size - body},
                                  receive_answer(fd).body, &keys));
    cr_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    struct transport recorder = {.fd = ends[0]};
    assert_ok(transport_start_aes(&recorder, &keys, 0));
    transport_send(&recorder, request, second.size, 0);
    cr_assert(receive_bytes(ends[1], encrypted, second.size));
    transport_close(&recorder);

    uint8_t reply[1000];
    send_bytes(fd, encrypted, second.size);
    cr_assert(receive_bytes(fd, reply, sizeof reply) && !memmem(reply, sizeof reply, "row ", 4));
    close(fd);

    /* The request as recorded, and in the clear. */
    for (int clear = 0; clear < 2; clear++) {
        fd = dial();
        send_bytes(fd, hello, first.size);
        cr_assert_eq(receive_answer(fd).type, WIRE_RPC_RESPONSE);
        send_bytes(fd, clear ? request : encrypted, second.size);
        cr_assert(!receive_bytes(fd, reply, 1));
        close(fd);
    }
    /* In the clear, before the cipher has begun. */
    wire_put_bytes(&first, (struct bytes){request, second.size});
    fd = dial();
    send_bytes(fd, hello, first.size);
    assert_closed(fd);
    serve_stop();
    cr_assert_eq(metric("sent_bytes_total"), 1000);
}

Test(serve_security, handshakes_have_limits_of_size_and_number)
{
    prepare();
    start("", SASL " --max-connections 6");
    int fd = dial();
    send_hex(fd, "0000000000001001 03");
    assert_closed(fd);
    cr_assert(logged("before authentication"));

    int proved = dial_as("a"), waiting[] = {dial(), dial(), dial()};
    assert_closed(dial());
    cr_assert(logged("3 connections have not finished"));
    assert_failure(rpc_call_hex(proved, "0a 0000000161 00000001 0000000131"), WIRE_RPC_FAILURE,
                   "not registered");
    for (size_t i = 0; i < COUNT_OF(waiting); i++) {
        shutdown(waiting[i], SHUT_WR);
        assert_closed(waiting[i]);
    }
    close(dial_as("a"));
    close(proved);
    serve_stop();
}

Test(serve_security, a_trickle_of_bytes_does_not_prolong_a_handshake)
{
    prepare();
    start("", SASL " --idle-timeout 1");
    int fd = dial();
    send_hex(fd, "0000000000001000 03");
    while (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 50) == 0)
        send_hex(fd, "00");
    assert_closed(fd);
    serve_stop();
    cr_assert(logged("its handshake takes too long"));
}

Test(serve_security, options_and_files_are_checked)
{
    prepare();
    make_certificate("other", "");
    assert_shell("echo >empty; printf 'a\\0b' >binary; seq 2000 >long");
    static const char *const cases[][2] = {
        {"--secret-file none", "cannot open none"},
        {"--secret-file empty", "is empty"},
        {"--secret-file binary", "base64"},
        {"--secret-file long", "limit of 4096"},
        {"--encrypt aes-v1", "needs --secret-file"},
        {SASL " --encrypt aes", "not aes-v1 or aes-v2"},
        {TLS, "both --tls-cert and --tls-key"},
        {"--tls-cert secret" TLS_KEY, "PEM certificate"},
        {TLS " --tls-key other.key", "the certificate's key"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][1], "faro serve --root root --listen 127.0.0.1:0 %s", cases[i][0]);
    assert_refused("need --connect", "faro cat " SASL " root/out");

    start("", SASL);
    write_text("bare", SECRET);
    write_text("windows", "\xef\xbb\xbf" SECRET "\r\n");
    assert_reads("--secret-file bare");
    assert_reads("--secret-file windows");
    serve_stop();
}
