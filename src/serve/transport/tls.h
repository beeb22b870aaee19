/* The settings that all TLS connections of a process share. */
#ifndef SERVE_TRANSPORT_TLS_H
#define SERVE_TRANSPORT_TLS_H

#include <openssl/types.h>

#include "base/status.h"

/* The files are PEM. Free the result with SSL_CTX_free(), even after a failure. */
faro_status tls_open_server(const char *certificates_path, const char *key_path, SSL_CTX **context);
/* Trusts a certificate that is in the file, or one signed by those that has the host's name. */
faro_status tls_open_client(const char *certificates_path, SSL_CTX **context);

#endif
