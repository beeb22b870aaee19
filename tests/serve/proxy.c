#include "proxy.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static struct sockaddr_in loopback(unsigned long port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int dial_server(void)
{
    char *port = read_file("port", NULL);
    struct sockaddr_in address = loopback(strtoul(port, NULL, 10));
    free(port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || !address.sin_port || connect(fd, (struct sockaddr *)&address, sizeof address)) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Whether `place` is among the `size` bytes that follow the first `passed`. */
static bool among(uint64_t place, uint64_t passed, size_t size)
{
    return place > passed && place - passed <= size;
}

static bool pass(int from, int to, size_t most, uint64_t *passed, const uint64_t *flips,
                 size_t flip_count)
{
    uint8_t data[16 * KIB];
    ssize_t size = recv(from, data, MIN(most, sizeof data), 0);
    if (size <= 0)
        return false;
    for (size_t i = 0; i < flip_count; i++)
        if (among(flips[i], *passed, size))
            data[flips[i] - *passed - 1] ^= 1;
    *passed += size;
    return send(to, data, size, MSG_NOSIGNAL) == size;
}

static void relay(struct proxy *proxy, int client, int server)
{
    struct mischief *mischief = &proxy->mischief;
    uint64_t end = mischief->dead_at ?: UINT64_MAX;
    if (mischief->cut_within)
        end = proxy->reply_bytes + 1 + random_below(&mischief->seed, mischief->cut_within);
    if (mischief->silent_at > proxy->reply_bytes)
        end = mischief->silent_at;
    struct pollfd sides[] = {{client, POLLIN, 0}, {server, POLLIN, 0}};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        setsockopt(sides[i].fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    while (proxy->reply_bytes < end && poll(sides, COUNT_OF(sides), -1) > 0) {
        if (sides[0].revents &&
            !pass(client, server, SIZE_MAX, &proxy->request_bytes, &mischief->flip_request_at, 1))
            return;
        if (sides[1].revents && !pass(server, client, end - proxy->reply_bytes, &proxy->reply_bytes,
                                      mischief->flip_replies_at, 2))
            return;
    }
    if (end == mischief->silent_at)
        poll(&(struct pollfd){client, POLLRDHUP, 0}, 1, -1);
}

static void *run(void *context)
{
    struct proxy *proxy = context;
    for (int client; (client = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        proxy->connections++;
        int server = dial_server();
        if (server >= 0) {
            relay(proxy, client, server);
            close(server);
        }
        close(client);
    }
    return NULL;
}

void proxy_start(struct proxy *proxy)
{
    struct sockaddr_in address = loopback(0);
    proxy->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(bind(proxy->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
              listen(proxy->listener, 8) == 0 &&
              getsockname(proxy->listener, (struct sockaddr *)&address,
                          &(socklen_t){sizeof address}) == 0);
    char text[32];
    snprintf(text, sizeof text, "127.0.0.1:%u", ntohs(address.sin_port));
    setenv("PROXY", text, 1);
    cr_assert(pthread_create(&proxy->thread, NULL, run, proxy) == 0);
}

void proxy_stop(struct proxy *proxy)
{
    shutdown(proxy->listener, SHUT_RDWR);
    pthread_join(proxy->thread, NULL);
    close(proxy->listener);
}
