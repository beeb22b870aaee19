#include "serve/auth/sasl.h"

#include <ctype.h>
#include <strings.h>

#include "serve/auth/security.h"
#include "serve/transport/openssl.h"

#define USER "c3BhcmtTYXNsVXNlcg==" /* "sparkSaslUser" in Base64 */
#define REALM "default"
#define URI "null/default"
#define MD5_BYTES 16
/* Spark's password is the secret in Base64, in lines of 76 characters. */
#define PASSWORD_LINE_BYTES 57
#define NONCE_BYTES_MAX 256

static void put_text(struct wire_writer *out, const char *text)
{
    wire_put_bytes(out, bytes_of_string(text));
}

static struct sasl_hex to_hex(const uint8_t bytes[MD5_BYTES])
{
    struct sasl_hex hex = {0};
    for (int i = 0; i < 2 * MD5_BYTES; i++)
        hex.text[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return hex;
}

static faro_status make_nonce(struct sasl_hex *nonce)
{
    uint8_t bytes[MD5_BYTES];
    if (openssl.RAND_bytes(bytes, sizeof bytes) != 1)
        return fail_openssl("cannot get random bytes");
    *nonce = to_hex(bytes);
    return FARO_OK;
}

/* Hashes what has been written, and wipes it. */
static faro_status take_md5(struct wire_writer *text, uint8_t md5[MD5_BYTES])
{
    bool hashed = openssl.EVP_Digest(text->data, text->size, md5, NULL, openssl.EVP_md5(), NULL);
    explicit_bzero(text->data, text->size);
    text->size = 0;
    return hashed ? FARO_OK : fail_openssl("SASL needs MD5");
}

static void put_password(struct wire_writer *out, struct bytes secret)
{
    while (secret.size) {
        struct bytes line = take_front(&secret, PASSWORD_LINE_BYTES);
        out->size += openssl.EVP_EncodeBlock(out->data + out->size, line.data, (int)line.size);
        if (secret.size)
            wire_put_u8(out, '\n');
    }
}

/* The RFC's digest. `method` is "AUTHENTICATE" for the client's, and empty for the server's. */
static faro_status digest(struct bytes secret, struct bytes nonce, struct bytes client_nonce,
                          const char *method, struct sasl_hex *result)
{
    uint8_t buffer[2 * SECRET_BYTES_MAX], key[MD5_BYTES], md5[MD5_BYTES];
    struct wire_writer text = {buffer, sizeof buffer, 0};
    put_text(&text, USER ":" REALM ":");
    put_password(&text, secret);
    TRY(take_md5(&text, key));

    wire_put_bytes(&text, (struct bytes){key, sizeof key});
    put_text(&text, ":");
    wire_put_bytes(&text, nonce);
    put_text(&text, ":");
    wire_put_bytes(&text, client_nonce);
    TRY(take_md5(&text, key));

    put_text(&text, method);
    put_text(&text, ":" URI);
    TRY(take_md5(&text, md5));

    put_text(&text, to_hex(key).text);
    put_text(&text, ":");
    wire_put_bytes(&text, nonce);
    put_text(&text, ":00000001:");
    wire_put_bytes(&text, client_nonce);
    put_text(&text, ":auth:");
    put_text(&text, to_hex(md5).text);
    TRY(take_md5(&text, md5));
    *result = to_hex(md5);
    return FARO_OK;
}

static struct bytes take_until(struct bytes *text, char end)
{
    const uint8_t *found = text->size ? memchr(text->data, end, text->size) : NULL;
    struct bytes front = take_front(text, found ? (size_t)(found - text->data) : text->size);
    take_front(text, 1);
    return front;
}

/* The first value of `name` in a list such as a="x,y",b=z. Empty if missing or too long. */
static struct bytes find_directive(struct bytes list, const char *name)
{
    while (list.size) {
        while (list.size && (list.data[0] == ',' || isspace(list.data[0])))
            take_front(&list, 1);
        struct bytes key = take_until(&list, '=');
        bool quoted = list.size && list.data[0] == '"';
        take_front(&list, quoted);
        struct bytes value = take_until(&list, quoted ? '"' : ',');
        if (key.size == strlen(name) && strncasecmp((const char *)key.data, name, key.size) == 0)
            return take_front(&value, value.size <= NONCE_BYTES_MAX ? value.size : 0);
    }
    return list;
}

static bool matches(struct bytes given, const struct sasl_hex *expected)
{
    return given.size == 2 * (size_t)MD5_BYTES &&
           openssl.CRYPTO_memcmp(given.data, expected->text, given.size) == 0;
}

faro_status sasl_challenge(struct sasl_hex *nonce, struct wire_writer *challenge)
{
    TRY(make_nonce(nonce));
    put_text(challenge, "realm=\"" REALM "\",nonce=\"");
    put_text(challenge, nonce->text);
    put_text(challenge, "\",qop=\"auth\",charset=utf-8,algorithm=md5-sess");
    return FARO_OK;
}

/* The digest uses our own user, realm and nonce, so the response's copies need no check. */
faro_status sasl_check_response(struct bytes secret, const struct sasl_hex *nonce,
                                struct bytes response, struct wire_writer *proof)
{
    struct bytes ours = bytes_of_string(nonce->text), theirs = find_directive(response, "cnonce");
    struct sasl_hex expected;
    TRY(digest(secret, ours, theirs, "AUTHENTICATE", &expected));
    if (!theirs.size || !matches(find_directive(response, "response"), &expected))
        return fail(FARO_E_ARGUMENT, "the secret is wrong");
    TRY(digest(secret, ours, theirs, "", &expected));
    put_text(proof, "rspauth=");
    put_text(proof, expected.text);
    return FARO_OK;
}

faro_status sasl_respond(struct bytes secret, struct bytes challenge, struct wire_writer *response,
                         struct sasl_hex *expected)
{
    struct bytes theirs = find_directive(challenge, "nonce");
    struct sasl_hex ours, answer;
    if (!theirs.size)
        return fail(FARO_E_INPUT, "the server's challenge has no nonce");
    TRY(make_nonce(&ours));
    TRY(digest(secret, theirs, bytes_of_string(ours.text), "AUTHENTICATE", &answer));
    put_text(response, "charset=utf-8,username=\"" USER "\",realm=\"" REALM "\",nonce=\"");
    wire_put_bytes(response, theirs);
    put_text(response, "\",nc=00000001,cnonce=\"");
    put_text(response, ours.text);
    put_text(response, "\",digest-uri=\"" URI "\",qop=auth,response=");
    put_text(response, answer.text);
    return digest(secret, theirs, bytes_of_string(ours.text), "", expected);
}

faro_status sasl_check_proof(const struct sasl_hex *expected, struct bytes proof)
{
    return matches(find_directive(proof, "rspauth"), expected)
               ? FARO_OK
               : fail(FARO_E_ARGUMENT, "the server does not know the secret");
}
