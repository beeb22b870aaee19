#include "serve/auth/key_exchange.h"

#include "serve/transport/openssl.h"

#define DERIVED_BYTES 16
#define SALT_BYTES 16
#define X25519_BYTES 32

struct sealed_key {
    uint8_t nonce[12], key[X25519_BYTES], tag[16];
};

/* HKDF with SHA-256. */
static faro_status derive(struct bytes key, struct bytes salt, struct bytes info,
                          uint8_t derived[DERIVED_BYTES])
{
    OSSL_PARAM parameters[] = {
        openssl.OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, "SHA256", 0),
        openssl.OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, (void *)key.data, key.size),
        openssl.OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_SALT, (void *)salt.data,
                                                  salt.size),
        openssl.OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_INFO, (void *)info.data,
                                                  info.size),
        openssl.OSSL_PARAM_construct_end(),
    };
    EVP_KDF *hkdf = openssl.EVP_KDF_fetch(NULL, "HKDF", NULL);
    EVP_KDF_CTX *context = openssl.EVP_KDF_CTX_new(hkdf);
    bool done = context && openssl.EVP_KDF_derive(context, derived, DERIVED_BYTES, parameters) == 1;
    openssl.EVP_KDF_CTX_free(context);
    openssl.EVP_KDF_free(hkdf);
    return done ? FARO_OK : fail_openssl("cannot derive a key");
}

/* Encrypts or decrypts in place. The tag also covers the app, the salt and `previous`. */
static faro_status apply_gcm(bool seal, struct bytes secret, struct bytes app, struct bytes salt,
                             struct bytes previous, struct sealed_key *sealed)
{
    uint8_t buffer[2 * HANDSHAKE_FRAME_BYTES_MAX], key[DERIVED_BYTES];
    struct wire_writer covered = {buffer, sizeof buffer, 0};
    wire_put_bytes(&covered, app);
    wire_put_bytes(&covered, salt);
    wire_put_bytes(&covered, previous);
    TRY(derive(secret, salt, (struct bytes){buffer, covered.size}, key));

    int size, tag_bytes = sizeof sealed->tag;
    EVP_CIPHER_CTX *gcm = openssl.EVP_CIPHER_CTX_new();
    bool done =
        gcm &&
        openssl.EVP_CipherInit_ex2(gcm, openssl.EVP_aes_128_gcm(), key, sealed->nonce, seal,
                                   NULL) &&
        openssl.EVP_CipherUpdate(gcm, NULL, &size, buffer, (int)covered.size) &&
        openssl.EVP_CipherUpdate(gcm, sealed->key, &size, sealed->key, X25519_BYTES) &&
        (seal || openssl.EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_AEAD_SET_TAG, tag_bytes, sealed->tag)) &&
        openssl.EVP_CipherFinal_ex(gcm, buffer, &size) == 1 &&
        (!seal || openssl.EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_AEAD_GET_TAG, tag_bytes, sealed->tag));
    openssl.EVP_CIPHER_CTX_free(gcm);
    explicit_bzero(key, sizeof key);
    if (done)
        return FARO_OK;
    const char *reason = openssl_reason();
    return seal ? fail(FARO_E_IO, "cannot seal a key: %s", reason)
                : fail(FARO_E_ARGUMENT, "the secret is wrong");
}

static faro_status make_pair(struct key_pair *pair)
{
    EVP_PKEY *key = openssl.EVP_PKEY_Q_keygen(NULL, NULL, "X25519");
    size_t size = X25519_BYTES;
    bool done = key && openssl.EVP_PKEY_get_raw_private_key(key, pair->private_key, &size) &&
                openssl.EVP_PKEY_get_raw_public_key(key, pair->public_key, &size);
    openssl.EVP_PKEY_free(key);
    return done ? FARO_OK : fail_openssl("cannot make an X25519 key");
}

static faro_status write_message(struct bytes secret, struct bytes app, struct bytes previous,
                                 struct key_pair *pair, struct wire_writer *message)
{
    uint8_t salt_bytes[SALT_BYTES];
    struct bytes salt = {salt_bytes, sizeof salt_bytes};
    struct sealed_key sealed;
    if (openssl.RAND_bytes(salt_bytes, SALT_BYTES) != 1 ||
        openssl.RAND_bytes(sealed.nonce, sizeof sealed.nonce) != 1)
        return fail_openssl("cannot get random bytes");
    TRY(make_pair(pair));
    memcpy(sealed.key, pair->public_key, X25519_BYTES);
    TRY(apply_gcm(true, secret, app, salt, previous, &sealed));
    wire_put_u8(message, RPC_KEY_EXCHANGE);
    wire_put_str(message, app);
    wire_put_str(message, salt);
    wire_put_str(message, (struct bytes){(uint8_t *)&sealed, sizeof sealed});
    return FARO_OK;
}

/* Leaves the sender's public key in sealed->key. */
static faro_status read_message(struct bytes secret, struct bytes message, struct bytes previous,
                                struct bytes *app, struct sealed_key *sealed)
{
    struct wire_reader reader = {.rest = message};
    uint8_t kind = wire_get_u8(&reader);
    *app = wire_get_str(&reader);
    struct bytes salt = wire_get_str(&reader), body = wire_get_str(&reader);
    if (kind != RPC_KEY_EXCHANGE || !wire_read_whole(&reader) || salt.size != SALT_BYTES ||
        body.size != sizeof *sealed || message.size > HANDSHAKE_FRAME_BYTES_MAX)
        return fail(FARO_E_INPUT, "a message of the key exchange is malformed");
    memcpy(sealed, body.data, sizeof *sealed);
    return apply_gcm(false, secret, *app, salt, previous, sealed);
}

static faro_status agree(const struct key_pair *pair, const uint8_t *public_key,
                         uint8_t shared[X25519_BYTES])
{
    size_t size = X25519_BYTES;
    EVP_PKEY *ours =
        openssl.EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, pair->private_key, size);
    EVP_PKEY *theirs = openssl.EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, public_key, size);
    EVP_PKEY_CTX *context = ours && theirs ? openssl.EVP_PKEY_CTX_new(ours, NULL) : NULL;
    bool done = context && openssl.EVP_PKEY_derive_init(context) == 1 &&
                openssl.EVP_PKEY_derive_set_peer(context, theirs) == 1 &&
                openssl.EVP_PKEY_derive(context, shared, &size) == 1;
    openssl.EVP_PKEY_CTX_free(context);
    openssl.EVP_PKEY_free(theirs);
    openssl.EVP_PKEY_free(ours);
    return done ? FARO_OK : fail_openssl("cannot agree on a key");
}

/* keys->key has the X25519 result. Version 1 uses it as the AES key; version 2 derives one. */
static faro_status derive_keys(unsigned version, bool is_client, struct bytes message,
                               struct bytes answer, struct aes_keys *keys)
{
    uint8_t buffer[2 * HANDSHAKE_FRAME_BYTES_MAX];
    memcpy(mempcpy(buffer, message.data, message.size), answer.data, answer.size);
    struct bytes shared = {keys->key, X25519_BYTES}, both = {buffer, message.size + answer.size};
    TRY(derive(shared, both, bytes_of_string("outputIv"),
               is_client ? keys->send_counter : keys->receive_counter));
    TRY(derive(shared, both, bytes_of_string("inputIv"),
               is_client ? keys->receive_counter : keys->send_counter));
    keys->key_bytes = version == 1 ? X25519_BYTES : DERIVED_BYTES;
    /* OpenSSL has copied the input by the time that it writes the output. */
    return version == 1 ? FARO_OK : derive(shared, both, bytes_of_string("derivedKey"), keys->key);
}

faro_status key_exchange_begin(const struct security *security, struct bytes app,
                               struct key_pair *pair, struct wire_writer *message)
{
    return write_message(security->secret, app, (struct bytes){0}, pair, message);
}

faro_status key_exchange_finish(const struct security *security, const struct key_pair *pair,
                                struct bytes message, struct bytes answer, struct aes_keys *keys)
{
    struct bytes app;
    struct sealed_key theirs;
    TRY(read_message(security->secret, answer, message, &app, &theirs));
    TRY(agree(pair, theirs.key, keys->key));
    return derive_keys(security->aes_version, true, message, answer, keys);
}

faro_status key_exchange_answer(const struct security *security, struct bytes message,
                                struct wire_writer *answer, struct aes_keys *keys)
{
    struct bytes app;
    struct sealed_key theirs;
    struct key_pair pair;
    size_t start = answer->size;
    TRY(read_message(security->secret, message, (struct bytes){0}, &app, &theirs));
    faro_status status = write_message(security->secret, app, message, &pair, answer)
                             ?: agree(&pair, theirs.key, keys->key);
    explicit_bzero(&pair, sizeof pair);
    TRY(status);
    return derive_keys(security->aes_version, false, message,
                       (struct bytes){answer->data + start, answer->size - start}, keys);
}
