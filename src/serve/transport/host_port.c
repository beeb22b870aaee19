#include "serve/transport/host_port.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static bool parse_port(const char *text, struct host_port *parsed)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long number = strtoul(text, NULL, 10);
    parsed->port = text;
    parsed->port_number = number;
    return digits && !text[digits] && number <= UINT16_MAX;
}

bool host_port_parse(const char *text, struct host_port *parsed)
{
    *parsed = (struct host_port){0};
    bool bracketed = *text == '[';
    const char *host = text + bracketed;
    size_t size = strcspn(host, bracketed ? "]" : ":");
    if (!size || size >= sizeof parsed->host || (bracketed && !host[size]))
        return false;
    memcpy(parsed->host, host, size);
    const char *rest = host + size + bracketed;
    return !*rest || (*rest == ':' && parse_port(rest + 1, parsed));
}

int host_port_resolve(const struct host_port *parsed, struct addrinfo **found)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    return getaddrinfo(parsed->host, parsed->port, &hints, found);
}
