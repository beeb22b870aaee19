#include "serve/client/channel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/text.h"
#include "serve/client/handshake.h"
#include "serve/transport/host_port.h"
#include "serve/transport/wire.h"

#define REQUESTS_IN_FLIGHT_MAX 256
#define FRAME_BYTES_MAX (16 * KIB)
#define PAUSE_MS_MAX 1000
/* Attempts before concluding that a peer is not our server, or that a short file is damaged. */
#define ATTEMPTS_MAX 4
/* A connection that is silent for the timeout over this is closed, to leave time for retries. */
#define SILENCES_PER_TIMEOUT 4

struct client_channel {
    struct client_target target;
    struct stats *stats;
    const struct dataset *dataset;
    struct security security;
    struct host_port server;
    struct addrinfo *addresses;
    struct failure failure;
    uint64_t replies, reconnections;
    unsigned short_replies; /* in a row */

    /* The queue of pending requests. Those before `unsent` are in `output`, or have left. */
    struct range_request *first, *last, *unsent;
    unsigned in_flight;

    struct transport transport;
    bool authenticated;
    size_t output_size, output_sent;
    uint8_t output[2 * FRAME_BYTES_MAX];
    uint8_t frame[FRAME_BYTES_MAX];
};

struct stream_id_text {
    char text[WIRE_STREAM_ID_BYTES_MAX];
};

static struct bytes id_of(const struct client_channel *channel, const struct range_request *request,
                          struct stream_id_text *id)
{
    char file[32] = "manifest";
    if (request->member != MANIFEST_MEMBER)
        snprintf(file, sizeof file, "%u%s", request->member, map_file_suffix(request->file));
    snprintf(id->text, sizeof id->text, WIRE_RANGE_PREFIX "%s:%s:%" PRIu64 ":%zu:%s",
             channel->dataset ? channel->dataset->manifest.id : "-", file, request->offset,
             request->size, channel->target.path);
    return bytes_of_string(id->text);
}

static faro_status resolve(struct client_channel *channel)
{
    const char *address = channel->target.address;
    struct host_port *server = &channel->server;
    if (!host_port_parse(address, server) || (server->port && !server->port_number))
        return fail(FARO_E_ARGUMENT, "'%s' is not an address such as node3:7337 or [::1]:7337",
                    address);
    server->port = server->port ?: WIRE_DEFAULT_PORT;
    int error = host_port_resolve(server, &channel->addresses);
    return error ? fail(FARO_E_IO, "cannot find the host %s: %s", server->host, gai_strerror(error))
                 : FARO_OK;
}

static int silence_ms(const struct client_channel *channel)
{
    return (int)(channel->target.timeout_seconds * 1000 / SILENCES_PER_TIMEOUT);
}

static void disconnect(struct client_channel *channel)
{
    transport_close(&channel->transport);
    channel->authenticated = false;
    channel->unsent = channel->first;
    channel->in_flight = channel->output_size = channel->output_sent = 0;
}

/* Retries on EINTR: even with no signal, tearing down an io_uring interrupts a timed connect(). */
static faro_status connect_to_server(struct client_channel *channel)
{
    struct timeval limit = {silence_ms(channel) / 1000, silence_ms(channel) % 1000 * 1000L};
    int error = 0;
    for (const struct addrinfo *at = channel->addresses; at; at = at->ai_next) {
        int fd = channel->transport.fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
            setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
            TEMP_FAILURE_RETRY(connect(fd, at->ai_addr, at->ai_addrlen)) == 0 &&
            fcntl(fd, F_SETFL, O_NONBLOCK) == 0)
            return FARO_OK;
        error = errno == EINPROGRESS || errno == EALREADY ? ETIMEDOUT : errno;
        disconnect(channel);
    }
    return fail(FARO_E_IO, "cannot connect: %s", strerror(error));
}

faro_status channel_open(const struct client_target *target, struct stats *stats,
                         struct client_channel **opened)
{
    if (strlen(target->path) >= PATH_MAX)
        return fail(FARO_E_ARGUMENT, "the dataset's path is longer than any can be");
    struct client_channel *channel = calloc(1, sizeof *channel);
    if (!channel)
        return fail_memory();
    channel->target = *target;
    channel->stats = stats;
    channel->transport.fd = -1;
    faro_status status =
        security_open_client(&channel->security, &target->security) ?: resolve(channel);
    if (status == FARO_OK && connect_to_server(channel) != FARO_OK)
        status = fail(FARO_E_IO, "%s: %s; is 'faro serve' listening there?", target->address,
                      message_get());
    if (status == FARO_OK)
        *opened = channel;
    else
        channel_close(channel);
    return status;
}

void channel_close(struct client_channel *channel)
{
    if (!channel)
        return;
    disconnect(channel);
    if (channel->addresses)
        freeaddrinfo(channel->addresses);
    security_close(&channel->security);
    free(channel);
}

void channel_bind(struct client_channel *channel, const struct dataset *dataset)
{
    channel->dataset = dataset;
}

bool channel_failed(const struct client_channel *channel)
{
    return channel->failure.status != FARO_OK;
}

void channel_submit(struct client_channel *channel, struct range_request *request)
{
    if (channel_failed(channel))
        return;
    request->pending = true;
    request->next = NULL;
    *(channel->first ? &channel->last->next : &channel->first) = request;
    channel->last = request;
    channel->unsent = channel->unsent ?: request;
}

static void encode_requests(struct client_channel *channel)
{
    struct wire_writer writer = {channel->output, sizeof channel->output, 0};
    while (channel->unsent && channel->in_flight < REQUESTS_IN_FLIGHT_MAX &&
           writer.size <= sizeof channel->output - FRAME_BYTES_MAX) {
        struct stream_id_text id;
        size_t start = wire_begin_frame(&writer, WIRE_STREAM_REQUEST);
        wire_put_str(&writer, id_of(channel, channel->unsent, &id));
        wire_end_frame(&writer, start, 0);
        channel->unsent = channel->unsent->next;
        channel->in_flight++;
    }
    channel->output_size = writer.size;
    channel->output_sent = 0;
}

/* Never waits. A broken connection is left for the next receive to find. */
static void send_requests(struct client_channel *channel)
{
    if (!channel->authenticated)
        return;
    if (channel->output_sent == channel->output_size)
        encode_requests(channel);
    if (!channel->output_size)
        return;
    ssize_t sent = transport_send(&channel->transport, channel->output + channel->output_sent,
                                  channel->output_size - channel->output_sent, 0);
    channel->output_sent += MAX(sent, 0);
}

static faro_status receive(struct client_channel *channel, uint8_t *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = transport_receive(&channel->transport, data + done, size - done);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            return fail_transfer(got);
        if (got > 0) {
            done += got;
            continue;
        }
        send_requests(channel);
        bool sending = channel->output_sent < channel->output_size ||
                       transport_has_unsent(&channel->transport);
        struct pollfd wait = {channel->transport.fd, POLLIN | (sending ? POLLOUT : 0), 0};
        if (poll(&wait, 1, silence_ms(channel)) == 0)
            return fail(FARO_E_IO, "the server is silent");
    }
    return FARO_OK;
}

static faro_status malformed_reply(void)
{
    return fail(FARO_E_IO, "a reply makes no sense");
}

static faro_status take_refusal(struct client_channel *channel, struct bytes reason)
{
    char text[MESSAGE_BYTES / 2];
    print_refusal(text, sizeof text, reason);
    if (strncmp(text, WIRE_CHANGED, strlen(WIRE_CHANGED)) == 0)
        message_set(0, "%s:%s was removed or replaced while being read; read it again",
                    channel->target.address, channel->target.path);
    else
        message_set(0, "%s refuses to send %s: %s", channel->target.address, channel->target.path,
                    text);
    return failure_keep(&channel->failure, FARO_E_IO);
}

/* Either the file is short, or the size was corrupted in transit. */
static faro_status take_short_reply(struct client_channel *channel)
{
    const struct range_request *request = channel->first;
    const struct dataset *dataset = channel->dataset;
    message_set(0, "%s/%s is damaged: it is shorter than it was written",
                dataset->dir_paths[manifest_member(&dataset->manifest, request->member)->dir],
                manifest_file_name(&dataset->manifest, request->member, request->file).text);
    return ++channel->short_replies < ATTEMPTS_MAX ? FARO_E_IO
                                                   : failure_keep(&channel->failure, FARO_E_IO);
}

static void count_bytes(const struct client_channel *channel, const struct range_request *request)
{
    channel->stats->bytes_in += request->size;
    /* A merge shows its own progress. */
    if (channel->dataset && request->file == MAP_DATA &&
        channel->dataset->manifest.schema.sorting == SORTING_NONE)
        channel->stats->done_bytes += request->size;
}

/* Completes the first request. A failure is final only if it is in `channel->failure`. */
static faro_status receive_reply(struct client_channel *channel)
{
    struct range_request *request = channel->first;
    TRY(receive(channel, channel->frame, WIRE_LENGTH_BYTES));
    uint64_t frame_bytes = load_be64(channel->frame) - WIRE_LENGTH_BYTES;
    if (frame_bytes > sizeof channel->frame)
        return malformed_reply();
    TRY(receive(channel, channel->frame, frame_bytes));

    struct stream_id_text id;
    struct wire_reader fields = {.rest = {channel->frame, frame_bytes}};
    uint8_t type = wire_get_u8(&fields);
    if (!channel->in_flight || !bytes_equal(wire_get_str(&fields), id_of(channel, request, &id)))
        return malformed_reply();
    if (type == WIRE_STREAM_FAILURE) {
        struct bytes reason = wire_get_str(&fields);
        return wire_read_whole(&fields) ? take_refusal(channel, reason) : malformed_reply();
    }
    uint64_t size = wire_get_i64(&fields);
    if (type != WIRE_STREAM_RESPONSE || !wire_read_whole(&fields) || size > request->size)
        return malformed_reply();
    if (size < request->size && request->member != MANIFEST_MEMBER)
        return take_short_reply(channel);
    TRY(receive(channel, request->data, size));

    request->size = size;
    request->pending = false;
    channel->first = request->next;
    channel->in_flight--;
    channel->replies++;
    channel->short_replies = 0;
    count_bytes(channel, request);
    return FARO_OK;
}

static faro_status give_up(struct client_channel *channel, const char *hint)
{
    message_set(0, "%s: %s; %s", channel->target.address, message_get(), spell_options(hint).text);
    return failure_keep(&channel->failure, FARO_E_IO);
}

/* A refusal is final: trying again would only repeat a wrong secret. */
static faro_status make_ready(struct client_channel *channel)
{
    if (channel->authenticated)
        return FARO_OK;
    if (channel->transport.fd < 0)
        TRY(connect_to_server(channel));
    struct handshake handshake = {&channel->security, channel->server.host, "faro",
                                  silence_ms(channel)};
    faro_status status = handshake_run(&handshake, &channel->transport);
    if (status != FARO_OK && status != FARO_E_IO)
        failure_keep(&channel->failure, fail_at(FARO_E_IO, "%s", channel->target.address));
    channel->authenticated = status == FARO_OK;
    return status;
}

/* Takes one reply, over as many connections as that needs. */
static faro_status advance(struct client_channel *channel)
{
    uint64_t began_ns = machine_now_ns();
    for (unsigned attempt = 1, pause_ms = 0;; attempt++) {
        if (make_ready(channel) == FARO_OK && receive_reply(channel) == FARO_OK)
            return FARO_OK;
        TRY(failure_raise(&channel->failure));
        if (!channel->replies && attempt == ATTEMPTS_MAX)
            return give_up(
                channel,
                "is it 'faro serve' that listens there? If so, match its {encrypt} and {tls-cert}");
        if ((machine_now_ns() - began_ns) / 1000000000 >= channel->target.timeout_seconds)
            return give_up(channel, "gave up after {timeout}, and the output is incomplete");
        disconnect(channel);
        notes_set(&channel->stats->notes, "reconnections", "%" PRIu64, ++channel->reconnections);
        poll(NULL, 0, (int)pause_ms);
        pause_ms = MIN(2 * pause_ms + 10, PAUSE_MS_MAX);
    }
}

faro_status channel_wait(struct client_channel *channel, const struct range_request *request)
{
    TRY(failure_raise(&channel->failure));
    send_requests(channel);
    while (request->pending)
        TRY(advance(channel));
    return FARO_OK;
}
