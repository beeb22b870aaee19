#include "serve/transport/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

const char *openssl_reason(void)
{
    unsigned long error = ERR_get_error();
    ERR_clear_error();
    return ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error))
                                   : ERR_reason_error_string(error) ?: "unknown error";
}

/* Frames have their lengths, so a stream that is cut short shows without TLS's closing alert. */
static faro_status open_context(const SSL_METHOD *method, SSL_CTX **opened)
{
    SSL_CTX *context = *opened = SSL_CTX_new(method);
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))
        return fail_openssl("cannot set up TLS");
    SSL_CTX_set_options(context,
                        SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_read_ahead(context, 1);
    return FARO_OK;
}

static faro_status fail_certificates(const char *path)
{
    return fail(FARO_E_ARGUMENT, "--tls-cert: cannot read a PEM certificate from %s: %s", path,
                openssl_reason());
}

faro_status tls_open_server(const char *certificates_path, const char *key_path, SSL_CTX **opened)
{
    TRY(open_context(TLS_server_method(), opened));
    SSL_CTX *context = *opened;
    /* An empty password, or OpenSSL would ask for one on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (SSL_CTX_use_certificate_chain_file(context, certificates_path) != 1)
        return fail_certificates(certificates_path);
    if (SSL_CTX_use_PrivateKey_file(context, key_path, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return fail(FARO_E_ARGUMENT,
                    "--tls-key: cannot use %s: %s; it must be the certificate's key, as PEM with "
                    "no password",
                    key_path, openssl_reason());
    return FARO_OK;
}

/* A certificate that the user gave as it is needs no host name to be recognised. */
static int accept_listed_certificate(int valid, X509_STORE_CTX *check)
{
    int error = X509_STORE_CTX_get_error(check);
    if (valid || (error != X509_V_ERR_HOSTNAME_MISMATCH && error != X509_V_ERR_IP_ADDRESS_MISMATCH))
        return valid;
    X509 *shown = X509_STORE_CTX_get0_cert(check);
    STACK_OF(X509) *listed = X509_STORE_CTX_get1_certs(check, X509_get_subject_name(shown));
    for (int i = 0; i < sk_X509_num(listed); i++)
        valid |= X509_cmp(sk_X509_value(listed, i), shown) == 0;
    sk_X509_pop_free(listed, X509_free);
    if (valid)
        X509_STORE_CTX_set_error(check, X509_V_OK);
    return valid;
}

faro_status tls_open_client(const char *certificates_path, SSL_CTX **opened)
{
    TRY(open_context(TLS_client_method(), opened));
    SSL_CTX *context = *opened;
    if (SSL_CTX_load_verify_file(context, certificates_path) != 1)
        return fail_certificates(certificates_path);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, accept_listed_certificate);
    return FARO_OK;
}
