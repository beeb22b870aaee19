#include "serve/transport/transport.h"

#include <sys/socket.h>
#include <unistd.h>

#include "serve/transport/openssl.h"

/* Bytes encrypted for each send(). If the socket is full, AES redoes them and TLS keeps them. */
#define AES_PIECE_BYTES (64 * KIB)
#define TLS_PIECE_BYTES (32 * KIB)
/* Reads of the socket, of about 16 KiB each, that OpenSSL may make in one call. */
#define TLS_READS_MAX 6

void transport_close(struct transport *transport)
{
    if (!transport_is_clear(transport)) {
        openssl.SSL_free(transport->tls);
        openssl.EVP_CIPHER_CTX_free(transport->encryptor);
        openssl.EVP_CIPHER_CTX_free(transport->decryptor);
    }
    if (transport->fd >= 0)
        close(transport->fd);
    *transport = (struct transport){.fd = -1};
}

/* Without this, a peer that keeps sending empty records would keep the thread inside OpenSSL. */
/* NOLINTBEGIN(readability-non-const-parameter): the type is OpenSSL's. */
static long limit_reads(BIO *socket, int operation, const char *data, size_t size, int number,
                        long wide_number, int result, size_t *done)
{
    (void)data, (void)size, (void)number, (void)wide_number, (void)done;
    struct transport *transport = (struct transport *)openssl.BIO_get_callback_arg(socket);
    if (operation != BIO_CB_READ || transport->tls_reads++ < TLS_READS_MAX)
        return result;
    openssl.BIO_set_flags(socket, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
    return -1;
}
/* NOLINTEND(readability-non-const-parameter) */

/* TLS writes to memory. On a socket, OpenSSL would have us repeat a blocked write unchanged. */
faro_status transport_start_tls(struct transport *transport, SSL_CTX *context, const char *host)
{
    SSL *tls = transport->tls = openssl.SSL_new(context);
    if (!tls || !openssl.SSL_set_rfd(tls, transport->fd) ||
        (host && !openssl.SSL_set1_host(tls, host)))
        return fail_openssl("cannot start TLS");
    openssl.BIO_set_callback_arg(openssl.SSL_get_rbio(tls), (char *)transport);
    openssl.BIO_set_callback_ex(openssl.SSL_get_rbio(tls), limit_reads);
    openssl.SSL_set0_wbio(tls, openssl.BIO_new(openssl.BIO_s_mem()));
    if (!openssl.SSL_get_wbio(tls))
        return fail_memory();
    if (host)
        openssl.SSL_set_connect_state(tls);
    else
        openssl.SSL_set_accept_state(tls);
    return FARO_OK;
}

static long control_records(const struct transport *transport, int command, void *result)
{
    return openssl.BIO_ctrl(openssl.SSL_get_wbio(transport->tls), command, 0, result);
}

bool transport_has_unsent(const struct transport *transport)
{
    return transport->tls && control_records(transport, BIO_CTRL_PENDING, NULL);
}

int transport_flush(struct transport *transport)
{
    if (!transport_has_unsent(transport))
        return 0;
    char *records;
    size_t size = control_records(transport, BIO_CTRL_INFO, &records);
    for (size_t *done = &transport->tls_flushed_bytes; *done < size;) {
        ssize_t sent = send(transport->fd, records + *done, size - *done, MSG_NOSIGNAL);
        if (sent < 0)
            return -1;
        *done += sent;
    }
    transport->tls_flushed_bytes = 0;
    control_records(transport, BIO_CTRL_RESET, NULL);
    return 0;
}

/* After a call that did not succeed: 0 at the end of the stream, or -1 and errno. */
static int explain_tls(struct transport *transport, int result)
{
    int system_error = errno, error = openssl.SSL_get_error(transport->tls, result);
    long verdict = openssl.SSL_get_verify_result(transport->tls);
    transport_flush(transport); /* the handshake's next message, or an alert */
    if (error == SSL_ERROR_SSL && verdict != X509_V_OK)
        message_set(0, "{tls-cert} does not vouch for the server's certificate: %s",
                    openssl.X509_verify_cert_error_string(verdict));
    else if (error == SSL_ERROR_SSL)
        message_set(0, "TLS failed (%s); both ends must use it", openssl_reason());
    openssl.ERR_clear_error();
    errno = error == SSL_ERROR_WANT_READ ? EAGAIN
            : error == SSL_ERROR_SSL     ? EPROTO
                                         : system_error ?: ECONNRESET;
    return error == SSL_ERROR_ZERO_RETURN ? 0 : -1;
}

int transport_connect_tls(struct transport *transport)
{
    transport->tls_reads = 0;
    int result = openssl.SSL_do_handshake(transport->tls);
    if (result == 1)
        return 0;
    if (explain_tls(transport, result) == 0)
        errno = ECONNRESET;
    return -1;
}

static ssize_t receive_tls(struct transport *transport, uint8_t *data, size_t size)
{
    size_t done = 0;
    transport->tls_reads = 0;
    for (size_t got; done < size; done += got)
        if (!openssl.SSL_read_ex(transport->tls, data + done, size - done, &got)) {
            int result = explain_tls(transport, 0);
            return done && (result == 0 || errno == EAGAIN) ? (ssize_t)done : result;
        }
    return done;
}

static ssize_t send_tls(struct transport *transport, const uint8_t *data, size_t size)
{
    size_t done = 0;
    for (size_t taken; transport_flush(transport) == 0 && done < size; done += taken)
        if (!openssl.SSL_write_ex(transport->tls, data + done, MIN(size - done, TLS_PIECE_BYTES),
                                  &taken))
            return explain_tls(transport, 0) ?: -1;
    return done ? (ssize_t)done : -1;
}

static ssize_t send_below_aes(struct transport *transport, const void *data, size_t size, int flags)
{
    return transport->tls ? send_tls(transport, data, size)
                          : send(transport->fd, data, size, MSG_NOSIGNAL | flags);
}

static EVP_CIPHER_CTX *open_aes(const struct aes_keys *keys, const uint8_t *counter)
{
    const EVP_CIPHER *cipher =
        keys->key_bytes == 32 ? openssl.EVP_aes_256_ctr() : openssl.EVP_aes_128_ctr();
    EVP_CIPHER_CTX *context = openssl.EVP_CIPHER_CTX_new();
    if (context && openssl.EVP_EncryptInit_ex2(context, cipher, keys->key, counter, NULL))
        return context;
    openssl.EVP_CIPHER_CTX_free(context);
    return NULL;
}

faro_status transport_start_aes(struct transport *transport, const struct aes_keys *keys,
                                size_t clear_bytes)
{
    transport->encryptor = open_aes(keys, keys->send_counter);
    transport->decryptor = transport->encryptor ? open_aes(keys, keys->receive_counter) : NULL;
    transport->clear_bytes = clear_bytes;
    memcpy(transport->first_counter, keys->send_counter, AES_BLOCK_BYTES);
    return transport->decryptor ? FARO_OK : fail_openssl("cannot start AES");
}

/* In counter mode, encrypting and decrypting are the same. */
static bool apply_aes(EVP_CIPHER_CTX *context, uint8_t *to, const uint8_t *from, size_t size)
{
    return openssl.EVP_EncryptUpdate(context, to, &(int){0}, from, (int)size);
}

/* Rewinds to the first unsent byte. Reusing that key stream is safe, as none of it was sent. */
static bool rewind_encryptor(struct transport *transport)
{
    uint8_t counter[AES_BLOCK_BYTES];
    uint64_t blocks = transport->encrypted_bytes / AES_BLOCK_BYTES;
    uint64_t low = load_be64(transport->first_counter + 8) + blocks;
    store_be64(counter, load_be64(transport->first_counter) + (low < blocks));
    store_be64(counter + 8, low);
    return openssl.EVP_EncryptInit_ex2(transport->encryptor, NULL, NULL, counter, NULL) &&
           apply_aes(transport->encryptor, counter, counter,
                     transport->encrypted_bytes % AES_BLOCK_BYTES);
}

static ssize_t fail_aes(void)
{
    message_set(0, "AES failed: %s", openssl_reason());
    errno = EPROTO;
    return -1;
}

static ssize_t send_aes(struct transport *transport, const uint8_t *data, size_t size, int flags)
{
    uint8_t piece[AES_PIECE_BYTES];
    for (size_t done = 0; done < size; done += sizeof piece) {
        size_t wanted = MIN(size - done, sizeof piece);
        if (!apply_aes(transport->encryptor, piece, data + done, wanted))
            return fail_aes();
        ssize_t sent =
            send_below_aes(transport, piece, wanted, done + wanted < size ? MSG_MORE : flags);
        transport->encrypted_bytes += MAX(sent, 0);
        if (sent == (ssize_t)wanted)
            continue;
        int error = errno;
        if (!rewind_encryptor(transport))
            return fail_aes();
        errno = error;
        return done ? (ssize_t)done + MAX(sent, 0) : sent;
    }
    return size;
}

ssize_t transport_send(struct transport *transport, const void *data, size_t size, int flags)
{
    if (!transport->encryptor)
        return send_below_aes(transport, data, size, flags);
    if (!transport->clear_bytes)
        return send_aes(transport, data, size, flags);
    ssize_t sent = send_below_aes(transport, data, MIN(size, transport->clear_bytes), flags);
    transport->clear_bytes -= MAX(sent, 0);
    return sent;
}

ssize_t transport_receive(struct transport *transport, void *data, size_t size)
{
    size = MIN(size, INT_MAX);
    ssize_t got =
        transport->tls ? receive_tls(transport, data, size) : recv(transport->fd, data, size, 0);
    if (got > 0 && transport->decryptor && !apply_aes(transport->decryptor, data, data, got))
        return fail_aes();
    return got;
}
