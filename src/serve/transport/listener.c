#include "serve/transport/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "serve/transport/host_port.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static struct short_text address_text(const union address *address, socklen_t size)
{
    char host[64] = "?", port[8] = "?";
    struct short_text out;
    getnameinfo(&address->any, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(out.text, sizeof out.text, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    return out;
}

bool address_is_loopback(const struct sockaddr *any)
{
    const union address *address = (const union address *)any;
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static faro_status resolve(const char *address, struct addrinfo **found)
{
    struct host_port parsed;
    if (!host_port_parse(address, &parsed) || !parsed.port)
        return fail(FARO_E_ARGUMENT, "cannot listen on %s: give HOST:PORT, like 127.0.0.1:7337",
                    address);
    int error = host_port_resolve(&parsed, found);
    if (error)
        return fail(FARO_E_ARGUMENT, "cannot listen on %s: %s", address, gai_strerror(error));
    return FARO_OK;
}

static bool bind_to(struct listener *listener, const struct addrinfo *info)
{
    union address bound = {.v6 = {0}};
    socklen_t size = sizeof bound;
    int on = 1, fd = socket(info->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    listener->fd = fd;
    /* A restart must get its port back at once. Accepted sockets inherit TCP_NODELAY. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
        bind(fd, info->ai_addr, info->ai_addrlen) || listen(fd, SOMAXCONN) ||
        getsockname(fd, &bound.any, &size))
        return false;
    listener->address = address_text(&bound, size);
    listener->loopback = address_is_loopback(&bound.any);
    return true;
}

faro_status listener_open(struct listener *listener, const char *address)
{
    struct addrinfo *found;
    TRY(resolve(address, &found));
    faro_status status =
        bind_to(listener, found) ? FARO_OK : fail_errno("cannot listen on %s", address);
    freeaddrinfo(found);
    return status;
}

int listener_accept(const struct listener *listener, struct short_text *peer)
{
    union address address;
    socklen_t size = sizeof address;
    int fd = accept4(listener->fd, &address.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0)
        *peer = address_text(&address, size);
    return fd;
}

void listener_close(struct listener *listener)
{
    if (listener->fd >= 0)
        close(listener->fd);
    listener->fd = -1;
}
