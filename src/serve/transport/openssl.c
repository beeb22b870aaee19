#include "serve/transport/openssl.h"

#include <dlfcn.h>

struct openssl openssl;

#define OPENSSL_SYMBOL(name) {#name, &openssl.name},
static const struct {
    const char *name;
    void *pointer;
} symbols[] = {OPENSSL_FUNCTIONS(OPENSSL_SYMBOL)};

faro_status openssl_load(void)
{
    /* libssl loads libcrypto too, and dlsym() searches both. */
    void *library = dlopen("libssl.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION), RTLD_NOW);
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *function = library ? dlsym(library, symbols[i].name) : NULL;
        if (!function)
            return fail(FARO_E_IO, "authentication and encryption need OpenSSL: %s", dlerror());
        memcpy(symbols[i].pointer, &function, sizeof function);
    }
    return FARO_OK;
}

const char *openssl_reason(void)
{
    unsigned long error = openssl.ERR_get_error();
    openssl.ERR_clear_error();
    return ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error))
                                   : openssl.ERR_reason_error_string(error) ?: "unknown error";
}
