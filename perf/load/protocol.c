#include "protocol.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <time.h>

struct shape shape;
struct security security;
uint8_t pattern[PATTERN_BYTES];

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

void *resize(void *memory, size_t size)
{
    if (!(memory = realloc(memory, size)))
        errx(2, "out of memory");
    return memory;
}

uint64_t pattern_start(uint64_t map, uint64_t partition)
{
    return (map * shape.partitions + partition) * 7919 % PATTERN_BYTES;
}

void put(struct output *output, const void *data, size_t size)
{
    if (output->size + size > output->capacity)
        output->data = resize(output->data, output->capacity = 2 * (output->size + size));
    memcpy(output->data + output->size, data, size);
    output->size += size;
}

void put_number(struct output *output, uint64_t number, size_t size)
{
    number = htobe64(number);
    put(output, (uint8_t *)(&number + 1) - size, size);
}

void put_text(struct output *output, const char *text)
{
    put_number(output, strlen(text), 4);
    put(output, text, strlen(text));
}

void put_head(struct output *output, enum wire_type type, uint64_t id, uint32_t number)
{
    put_number(output, HEAD_BYTES, 8);
    put_number(output, type, 1);
    put_number(output, id, 8);
    put_number(output, number, 4);
}

size_t begin_rpc(struct output *output, uint64_t request, uint8_t kind)
{
    size_t start = output->size;
    put_head(output, WIRE_RPC_REQUEST, request, 0);
    put_number(output, kind, 1);
    put_text(output, APP);
    return start;
}

void end_rpc(struct output *output, size_t start)
{
    store_be64(output->data + start, output->size - start);
    store_be32(output->data + start + HEAD_BYTES - 4, output->size - start - HEAD_BYTES);
}

struct transport connect_to(const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(number_argument(port)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "cannot connect to port %s", port);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    fcntl(fd, F_SETFL, O_NONBLOCK);
    struct transport transport = {.fd = fd};
    if (handshake_run(&(struct handshake){&security, NULL, APP, SILENCE_MS}, &transport) != FARO_OK)
        errx(1, "%s", message_get());
    return transport;
}

void send_some(struct transport *transport, struct output *output)
{
    if (!output->size)
        return;
    ssize_t sent =
        transport_send(transport, output->data + output->sent, output->size - output->sent, 0);
    if (sent < 0 && errno != EAGAIN)
        err(1, "a connection was lost");
    if ((output->sent += MAX(sent, 0)) == output->size)
        output->sent = output->size = 0;
}

size_t receive_some(struct transport *transport, uint8_t *data, size_t size)
{
    ssize_t got = transport_receive(transport, data, size);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        errx(1, "a connection was lost: %s", got ? strerror(errno) : "the server closed it");
    return MAX(got, 0);
}

void await(const struct transport *transport, const struct output *output)
{
    struct pollfd wait = {transport->fd, POLLIN | (output->size ? POLLOUT : 0), 0};
    if (!poll(&wait, 1, SILENCE_MS))
        errx(1, "the server fell silent");
}

static void receive_all(struct transport *transport, struct output *output, uint8_t *data,
                        size_t size)
{
    for (size_t done = 0; done < size; done += receive_some(transport, data + done, size - done)) {
        send_some(transport, output);
        await(transport, output);
    }
}

struct bytes call(struct transport *transport, struct output *output)
{
    uint8_t head[HEAD_BYTES];
    receive_all(transport, output, head, sizeof head);
    size_t size = load_be64(head) - HEAD_BYTES;
    uint8_t *body = allocate_zeroed(size + 1, 1);
    receive_all(transport, output, body, size);
    if (head[8] != WIRE_RPC_RESPONSE)
        errx(1, "the server refused: %.300s", body);
    return (struct bytes){body, size};
}
