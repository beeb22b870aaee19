/* A server's or a client's settings for authentication and encryption. */
#ifndef SERVE_AUTH_SECURITY_H
#define SERVE_AUTH_SECURITY_H

#include <openssl/types.h>

#include "base/status.h"

#define SECRET_BYTES_MAX 4096

/* The command's options. NULL where not given. */
struct security_options {
    const char *secret_path;
    const char *encrypt;
    const char *certificates_path, *key_path;
};

/* All zeroes means no authentication and no encryption. */
struct security {
    struct bytes secret;  /* empty for none */
    unsigned aes_version; /* 1 or 2; 0 for no AES */
    SSL_CTX *tls;
    uint8_t secret_file[SECRET_BYTES_MAX + 1];
};

/* `security` is zeroed. Close it even after a failure. */
faro_status security_open_server(struct security *security, const struct security_options *options);
faro_status security_open_client(struct security *security, const struct security_options *options);
void security_close(struct security *security);

#endif
