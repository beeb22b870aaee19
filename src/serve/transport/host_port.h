/* An address as users write it: HOST or [HOST], with or without :PORT. */
#ifndef SERVE_TRANSPORT_HOST_PORT_H
#define SERVE_TRANSPORT_HOST_PORT_H

#include <netdb.h>
#include <stdbool.h>

struct host_port {
    char host[NI_MAXHOST];
    const char *port; /* digits within the parsed text, or NULL */
    unsigned port_number;
};

bool host_port_parse(const char *text, struct host_port *parsed);
/* For a stream socket. Returns what getaddrinfo() does. */
int host_port_resolve(const struct host_port *parsed, struct addrinfo **found);

#endif
