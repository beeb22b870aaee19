#include "serve/transport/tls.h"

#include "serve/transport/openssl.h"

/* Frames carry their lengths, so we detect a truncated stream without TLS's closing alert. */
static faro_status open_context(const SSL_METHOD *method, SSL_CTX **opened)
{
    SSL_CTX *context = *opened = openssl.SSL_CTX_new(method);
    if (!context ||
        !openssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, NULL))
        return fail_openssl("cannot set up TLS");
    openssl.SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
                                             SSL_OP_IGNORE_UNEXPECTED_EOF);
    openssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, NULL);
    openssl.SSL_CTX_set_num_tickets(context, 0);
    openssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_READ_AHEAD, 1, NULL);
    return FARO_OK;
}

static faro_status fail_certificates(const char *path)
{
    return fail(FARO_E_ARGUMENT, "{tls-cert}: cannot read a PEM certificate from %s: %s", path,
                openssl_reason());
}

faro_status tls_open_server(const char *certificates_path, const char *key_path, SSL_CTX **opened)
{
    TRY(open_context(openssl.TLS_server_method(), opened));
    SSL_CTX *context = *opened;
    /* An empty password, or OpenSSL would ask for one on the terminal. */
    openssl.SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (openssl.SSL_CTX_use_certificate_chain_file(context, certificates_path) != 1)
        return fail_certificates(certificates_path);
    if (openssl.SSL_CTX_use_PrivateKey_file(context, key_path, SSL_FILETYPE_PEM) != 1 ||
        openssl.SSL_CTX_check_private_key(context) != 1)
        return fail(FARO_E_ARGUMENT,
                    "{tls-key}: cannot use %s: %s; it must be the certificate's key, as PEM with "
                    "no password",
                    key_path, openssl_reason());
    return FARO_OK;
}

/* If the user listed the server's own certificate, its host name need not match. */
static int accept_listed_certificate(int valid, X509_STORE_CTX *check)
{
    int error = openssl.X509_STORE_CTX_get_error(check);
    if (valid || (error != X509_V_ERR_HOSTNAME_MISMATCH && error != X509_V_ERR_IP_ADDRESS_MISMATCH))
        return valid;
    X509 *shown = openssl.X509_STORE_CTX_get0_cert(check);
    void *listed = openssl.X509_STORE_CTX_get1_certs(check, openssl.X509_get_subject_name(shown));
    for (X509 *certificate; (certificate = openssl.OPENSSL_sk_pop(listed));) {
        valid |= openssl.X509_cmp(certificate, shown) == 0;
        openssl.X509_free(certificate);
    }
    openssl.OPENSSL_sk_free(listed);
    if (valid)
        openssl.X509_STORE_CTX_set_error(check, X509_V_OK);
    return valid;
}

faro_status tls_open_client(const char *certificates_path, SSL_CTX **opened)
{
    TRY(open_context(openssl.TLS_client_method(), opened));
    SSL_CTX *context = *opened;
    if (openssl.SSL_CTX_load_verify_file(context, certificates_path) != 1)
        return fail_certificates(certificates_path);
    openssl.X509_VERIFY_PARAM_set_flags(openssl.SSL_CTX_get0_param(context),
                                        X509_V_FLAG_PARTIAL_CHAIN);
    openssl.SSL_CTX_set_verify(context, SSL_VERIFY_PEER, accept_listed_certificate);
    return FARO_OK;
}
