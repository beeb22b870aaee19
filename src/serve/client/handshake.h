/* The client's side of TLS, SASL and the key exchange. */
#ifndef SERVE_CLIENT_HANDSHAKE_H
#define SERVE_CLIENT_HANDSHAKE_H

#include "serve/auth/security.h"
#include "serve/transport/transport.h"

struct handshake {
    const struct security *security;
    const char *host, *app;
    int silence_ms; /* the longest wait for the server's next bytes */
};

/* Does what `security` asks for on a new connection. Only FARO_E_IO may be worth another try. */
faro_status handshake_run(const struct handshake *handshake, struct transport *transport);

/* Reports a send or receive that returned 0, or -1 with an errno other than EAGAIN. */
faro_status fail_transfer(ssize_t result);
/* Copies the first line of a server's failure reply, replacing control characters. */
void print_refusal(char *text, size_t capacity, struct bytes reason);

#endif
