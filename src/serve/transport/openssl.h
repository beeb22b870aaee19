/*
 * OpenSSL, loaded when it is first wanted. Linking it would add 1.5 ms and 2 MiB to every command.
 * Call its functions as members of `openssl`, once openssl_load() has succeeded.
 */
#ifndef SERVE_TRANSPORT_OPENSSL_H
#define SERVE_TRANSPORT_OPENSSL_H

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>

#include "base/status.h"

/* clang-format off */
#define OPENSSL_FUNCTIONS(X) \
    X(BIO_ctrl) X(BIO_get_callback_arg) X(BIO_new) X(BIO_s_mem) X(BIO_set_callback_arg) \
    X(BIO_set_callback_ex) X(BIO_set_flags) X(CRYPTO_memcmp) X(ERR_clear_error) X(ERR_get_error) \
    X(ERR_reason_error_string) X(EVP_CIPHER_CTX_ctrl) X(EVP_CIPHER_CTX_free) \
    X(EVP_CIPHER_CTX_new) X(EVP_CipherFinal_ex) X(EVP_CipherInit_ex2) X(EVP_CipherUpdate) \
    X(EVP_Digest) X(EVP_EncodeBlock) X(EVP_EncryptInit_ex2) X(EVP_EncryptUpdate) \
    X(EVP_KDF_CTX_free) X(EVP_KDF_CTX_new) X(EVP_KDF_derive) X(EVP_KDF_fetch) X(EVP_KDF_free) \
    X(EVP_PKEY_CTX_free) X(EVP_PKEY_CTX_new) X(EVP_PKEY_Q_keygen) X(EVP_PKEY_derive) \
    X(EVP_PKEY_derive_init) X(EVP_PKEY_derive_set_peer) X(EVP_PKEY_free) \
    X(EVP_PKEY_get_raw_private_key) X(EVP_PKEY_get_raw_public_key) \
    X(EVP_PKEY_new_raw_private_key) X(EVP_PKEY_new_raw_public_key) X(EVP_aes_128_ctr) \
    X(EVP_aes_128_gcm) X(EVP_aes_256_ctr) X(EVP_md5) X(OPENSSL_sk_free) X(OPENSSL_sk_pop) \
    X(OSSL_PARAM_construct_end) X(OSSL_PARAM_construct_octet_string) \
    X(OSSL_PARAM_construct_utf8_string) X(RAND_bytes) X(SSL_CTX_check_private_key) \
    X(SSL_CTX_ctrl) X(SSL_CTX_free) X(SSL_CTX_get0_param) X(SSL_CTX_load_verify_file) \
    X(SSL_CTX_new) X(SSL_CTX_set_default_passwd_cb_userdata) X(SSL_CTX_set_num_tickets) \
    X(SSL_CTX_set_options) X(SSL_CTX_set_verify) X(SSL_CTX_use_PrivateKey_file) \
    X(SSL_CTX_use_certificate_chain_file) X(SSL_do_handshake) X(SSL_free) X(SSL_get_error) \
    X(SSL_get_rbio) X(SSL_get_verify_result) X(SSL_get_wbio) X(SSL_new) X(SSL_read_ex) \
    X(SSL_set0_wbio) X(SSL_set1_host) X(SSL_set_accept_state) X(SSL_set_connect_state) \
    X(SSL_set_rfd) X(SSL_write_ex) X(TLS_client_method) X(TLS_server_method) \
    X(X509_STORE_CTX_get0_cert) X(X509_STORE_CTX_get1_certs) X(X509_STORE_CTX_get_error) \
    X(X509_STORE_CTX_set_error) X(X509_VERIFY_PARAM_set_flags) X(X509_cmp) X(X509_free) \
    X(X509_get_subject_name) X(X509_verify_cert_error_string)
/* clang-format on */

#define OPENSSL_MEMBER(name) typeof(name) *(name);
extern struct openssl {
    OPENSSL_FUNCTIONS(OPENSSL_MEMBER)
} openssl;

/* Before any other thread uses OpenSSL. May be called again. */
faro_status openssl_load(void);

/* The cause of this thread's last failure in OpenSSL, which it then forgets. */
const char *openssl_reason(void);
#define fail_openssl(what) fail(FARO_E_IO, what ": %s", openssl_reason())

#endif
