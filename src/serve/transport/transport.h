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
    size_t tls_flushed_bytes; /* how much of its pending output has been sent */
    unsigned tls_reads;       /* reads of the socket during the current call */

    EVP_CIPHER_CTX *encryptor, *decryptor;
    uint8_t first_counter[AES_BLOCK_BYTES];
    size_t clear_bytes;       /* to be sent before AES begins */
    uint64_t encrypted_bytes; /* sent since then */
};

/* Closes the socket too. May be called twice. */
void transport_close(struct transport *transport);

/* A client names the `host` that it expects; a server passes NULL. `transport` must not move. */
faro_status transport_start_tls(struct transport *transport, SSL_CTX *context, const char *host);
/* A client calls this until it returns 0. A server's handshake runs in transport_receive(). */
int transport_connect_tls(struct transport *transport);
/* AES begins with the next byte received, and after `clear_bytes` more have been sent. */
faro_status transport_start_aes(struct transport *transport, const struct aes_keys *keys,
                                size_t clear_bytes);

/* If it returns less than `size`, nothing is buffered, so it is safe to poll the socket. */
ssize_t transport_receive(struct transport *transport, void *data, size_t size);
/* After a short send, the next call may pass other bytes. `flags` may be MSG_MORE. */
ssize_t transport_send(struct transport *transport, const void *data, size_t size, int flags);

/* TLS buffers what the socket does not take of a record. Flushing returns 0, or -1 and errno. */
bool transport_has_unsent(const struct transport *transport);
int transport_flush(struct transport *transport);

/* Whether the kernel may send files straight to the socket. */
static inline bool transport_is_clear(const struct transport *transport)
{
    return !transport->tls && !transport->encryptor;
}

#endif
