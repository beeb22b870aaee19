#include "serve/auth/security.h"

#include <fcntl.h>
#include <unistd.h>

#include "io/file.h"
#include "serve/transport/openssl.h"
#include "serve/transport/tls.h"

/* An editor may have added a byte-order mark and a line end. */
static struct bytes trim_secret(struct bytes text)
{
    struct bytes mark = bytes_of_string("\xef\xbb\xbf");
    if (bytes_start_with(text, mark))
        take_front(&text, mark.size);
    if (text.size && text.data[text.size - 1] == '\n')
        text.size -= text.size > 1 && text.data[text.size - 2] == '\r' ? 2 : 1;
    return text;
}

static faro_status read_secret(struct security *security, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno("cannot open %s", path);
    size_t size;
    faro_status status = file_read(fd, path, security->secret_file, sizeof security->secret_file,
                                   FILE_CURSOR, &size);
    close(fd);
    TRY(status);
    if (size > SECRET_BYTES_MAX)
        return fail(FARO_E_LIMIT, "%s is beyond the limit of %d bytes", path, SECRET_BYTES_MAX);
    security->secret = trim_secret((struct bytes){security->secret_file, size});
    if (!security->secret.size)
        return fail(FARO_E_ARGUMENT, "%s is empty", path);
    if (memchr(security->secret.data, '\0', security->secret.size))
        return fail(FARO_E_ARGUMENT, "%s is not UTF-8 text; for a file of bytes, use 'base64 -w0'",
                    path);
    return FARO_OK;
}

static faro_status open_shared(struct security *security, const struct security_options *options)
{
    if (options->secret_path || options->certificates_path)
        TRY(openssl_load());
    if (options->secret_path)
        TRY_AT(read_secret(security, options->secret_path), "{secret-file}");
    if (!options->encrypt)
        return FARO_OK;
    security->aes_version = strcmp(options->encrypt, "aes-v1") == 0   ? 1
                            : strcmp(options->encrypt, "aes-v2") == 0 ? 2
                                                                      : 0;
    if (!security->aes_version)
        return fail(FARO_E_ARGUMENT, "{encrypt}: %s is not aes-v1 or aes-v2",
                    quoted_text(bytes_of_string(options->encrypt)).text);
    if (!options->secret_path)
        return fail(FARO_E_ARGUMENT, "{encrypt} needs {secret-file}");
    return FARO_OK;
}

faro_status security_open_server(struct security *security, const struct security_options *options)
{
    TRY(open_shared(security, options));
    if (!options->certificates_path != !options->key_path)
        return fail(FARO_E_ARGUMENT, "TLS needs both {tls-cert} and {tls-key}");
    return options->key_path
               ? tls_open_server(options->certificates_path, options->key_path, &security->tls)
               : FARO_OK;
}

faro_status security_open_client(struct security *security, const struct security_options *options)
{
    TRY(open_shared(security, options));
    return options->certificates_path ? tls_open_client(options->certificates_path, &security->tls)
                                      : FARO_OK;
}

void security_close(struct security *security)
{
    if (security->tls)
        openssl.SSL_CTX_free(security->tls);
    explicit_bzero(security, sizeof *security);
}
