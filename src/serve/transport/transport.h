/*
 * The bytes of one connection, at either end: in the clear, under Spark's AES stream, under TLS, or
 * under both. Nothing here waits.
 *
 * Sending and receiving return what send() and recv() do. When errno is EPROTO, TLS has failed, and
 * this thread's message says why.
 */
#ifndef SERVE_TRANSPORT_TRANSPORT_H
#define SERVE_TRANSPORT_TRANSPORT_H

#include <openssl/types.h>

#include "base/status.h"

#define AES_BLOCK_BYTES 16

/* What OpenSSL may hold for one connection. */
#define TRANSPORT_AES_BYTES (2 * KIB)
#define TRANSPORT_TLS_BYTES (256 * KIB)

struct aes_keys {
    uint8_t key[32];
    size_t key_bytes; /* 16 or 32 */
    uint8_t send_counter[AES_BLOCK_BYTES], receive_counter[AES_BLOCK_BYTES];
};

/* A socket with all else zeroed is a transport in the clear. */
struct transport {
    int fd; /* non-blocking */

    SSL *tls;
    size_t tls_flushed_bytes; /* of the records that it has made */
    unsigned tls_reads;       /* of the socket, in the present call */

    EVP_CIPHER_CTX *encryptor, *decryptor;
    uint8_t first_counter[AES_BLOCK_BYTES];
    size_t clear_bytes;       /* to be sent before AES begins */
    uint64_t encrypted_bytes; /* sent since then */
};

/* Closes the socket too. May be called twice. */
void transport_close(struct transport *transport);

/* A client names the `host` that it expects; a server passes NULL. Do not move it after. */
faro_status transport_start_tls(struct transport *transport, SSL_CTX *context, const char *host);
/* For a client to call until it gives 0. A server's handshake goes on within its receiving. */
int transport_connect_tls(struct transport *transport);
/* AES begins with the next byte received, and after `clear_bytes` more have been sent. */
faro_status transport_start_aes(struct transport *transport, const struct aes_keys *keys,
                                size_t clear_bytes);

/* After it gives less than `size`, polling the socket tells when there is more. */
ssize_t transport_receive(struct transport *transport, void *data, size_t size);
/* What is not taken need not be offered again. `flags` may be MSG_MORE. */
ssize_t transport_send(struct transport *transport, const void *data, size_t size, int flags);

/* TLS takes whole records, and keeps what the socket does not. Flushing gives 0, or -1 and errno.
 */
bool transport_has_unsent(const struct transport *transport);
int transport_flush(struct transport *transport);

/* Whether the kernel may send files straight to the socket. */
static inline bool transport_is_clear(const struct transport *transport)
{
    return !transport->tls && !transport->encryptor;
}

#endif
