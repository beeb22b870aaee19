#include "serve/client_link.h"

#include <inttypes.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "serve/host_port.h"
#include "serve/wire.h"

#define REQUESTS_IN_FLIGHT_MAX 256
#define FRAME_BYTES_MAX (16 * KIB)
#define PAUSE_MS_MAX 1000
/* Attempts before a server that has never answered is no server, or a short file is damaged. */
#define DOUBTS_MAX 4
/* A silent connection is given up after this share of the timeout, to leave time for others. */
#define SILENCES_PER_TIMEOUT 4

struct link {
    struct client_target target;
    struct stats *stats;
    const struct dataset *dataset;
    struct addrinfo *addresses;
    struct failure failure;
    uint64_t replies, reconnections;
    unsigned short_replies; /* in a row */

    /* The queue of pending requests. Those before `unsent` are in `output`, or have left. */
    struct link_request *first, *last, *unsent;
    unsigned in_flight;

    int fd;
    size_t output_size, output_sent;
    uint8_t output[2 * FRAME_BYTES_MAX];
    uint8_t frame[FRAME_BYTES_MAX];
};

struct stream_id {
    char text[WIRE_STREAM_ID_BYTES_MAX];
};

static struct bytes id_of(const struct link *link, const struct link_request *request,
                          struct stream_id *id)
{
    char file[32] = "manifest";
    if (request->member != LINK_MANIFEST)
        snprintf(file, sizeof file, "%u%s", request->member, map_file_suffix(request->file));
    snprintf(id->text, sizeof id->text, WIRE_RANGE_PREFIX "%s:%s:%" PRIu64 ":%zu:%s",
             link->dataset ? link->dataset->manifest.id : "-", file, request->offset, request->size,
             link->target.path);
    return wire_text(id->text);
}

static faro_status resolve(struct link *link)
{
    const char *address = link->target.address;
    struct host_port parsed;
    if (!host_port_parse(address, &parsed) || (parsed.port && !parsed.port_number))
        return fail(FARO_E_ARGUMENT, "'%s' is not an address such as node3:7337 or [::1]:7337",
                    address);
    parsed.port = parsed.port ?: WIRE_DEFAULT_PORT;
    int error = host_port_resolve(&parsed, &link->addresses);
    return error ? fail(FARO_E_IO, "cannot find the host %s: %s", parsed.host, gai_strerror(error))
                 : FARO_OK;
}

static int silence_ms(const struct link *link)
{
    return (int)(link->target.timeout_seconds * 1000 / SILENCES_PER_TIMEOUT);
}

static void hang_up(struct link *link)
{
    if (link->fd >= 0)
        close(link->fd);
    link->fd = -1;
    link->unsent = link->first;
    link->in_flight = link->output_size = link->output_sent = 0;
}

/* Even without signals, a wait with a time limit is interrupted by the end of a closed ring. */
static faro_status dial(struct link *link)
{
    struct timeval limit = {silence_ms(link) / 1000, silence_ms(link) % 1000 * 1000L};
    int error = 0;
    for (const struct addrinfo *at = link->addresses; at; at = at->ai_next) {
        link->fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (link->fd >= 0 &&
            setsockopt(link->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
            setsockopt(link->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
            TEMP_FAILURE_RETRY(connect(link->fd, at->ai_addr, at->ai_addrlen)) == 0)
            return FARO_OK;
        error = errno == EINPROGRESS || errno == EALREADY ? ETIMEDOUT : errno;
        hang_up(link);
    }
    return fail(FARO_E_IO, "cannot connect: %s", strerror(error));
}

faro_status link_open(const struct client_target *target, struct stats *stats, struct link **opened)
{
    if (strlen(target->path) >= PATH_MAX)
        return fail(FARO_E_ARGUMENT, "the dataset's path is longer than any can be");
    struct link *link = calloc(1, sizeof *link);
    if (!link)
        return fail_memory();
    link->target = *target;
    link->stats = stats;
    link->fd = -1;
    faro_status status = resolve(link);
    if (status == FARO_OK && dial(link) != FARO_OK)
        status = fail(FARO_E_IO, "%s: %s; is 'faro serve' listening there?", target->address,
                      message_get());
    if (status == FARO_OK)
        *opened = link;
    else
        link_close(link);
    return status;
}

void link_close(struct link *link)
{
    if (!link)
        return;
    hang_up(link);
    if (link->addresses)
        freeaddrinfo(link->addresses);
    free(link);
}

void link_bind(struct link *link, const struct dataset *dataset)
{
    link->dataset = dataset;
}

bool link_failed(const struct link *link)
{
    return link->failure.status != FARO_OK;
}

void link_submit(struct link *link, struct link_request *request)
{
    if (link_failed(link))
        return;
    request->pending = true;
    request->next = NULL;
    *(link->first ? &link->last->next : &link->first) = request;
    link->last = request;
    link->unsent = link->unsent ?: request;
}

static void encode_requests(struct link *link)
{
    struct wire_writer writer = {link->output, sizeof link->output, 0};
    while (link->unsent && link->in_flight < REQUESTS_IN_FLIGHT_MAX &&
           writer.size <= sizeof link->output - FRAME_BYTES_MAX) {
        struct stream_id id;
        size_t start = wire_begin_frame(&writer, WIRE_STREAM_REQUEST);
        wire_put_str(&writer, id_of(link, link->unsent, &id));
        wire_end_frame(&writer, start, 0);
        link->unsent = link->unsent->next;
        link->in_flight++;
    }
    link->output_size = writer.size;
    link->output_sent = 0;
}

/* Never waits. A broken connection is left for the next receive to find. */
static void send_requests(struct link *link)
{
    if (link->output_sent == link->output_size)
        encode_requests(link);
    if (!link->output_size)
        return;
    ssize_t sent = send(link->fd, link->output + link->output_sent,
                        link->output_size - link->output_sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    link->output_sent += MAX(sent, 0);
}

static faro_status receive(struct link *link, uint8_t *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(link->fd, data + done, size - done, MSG_DONTWAIT);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            return fail(FARO_E_IO, "the connection was lost%s%s", got ? ": " : "",
                        got ? strerror(errno) : "");
        if (got > 0) {
            done += got;
            continue;
        }
        send_requests(link);
        struct pollfd wait = {link->fd,
                              POLLIN | (link->output_sent < link->output_size ? POLLOUT : 0), 0};
        if (poll(&wait, 1, silence_ms(link)) == 0)
            return fail(FARO_E_IO, "the server is silent");
    }
    return FARO_OK;
}

static faro_status senseless(void)
{
    return fail(FARO_E_IO, "a reply makes no sense");
}

static faro_status take_refusal(struct link *link, struct bytes reason)
{
    char text[MESSAGE_BYTES / 2];
    size_t size = 0;
    /* The first line, with nothing that could steer a terminal. */
    for (; size < MIN(reason.size, sizeof text - 1) && reason.data[size] != '\n'; size++)
        text[size] = (char)(reason.data[size] < ' ' ? '?' : reason.data[size]);
    text[utf8_cut(text, size)] = '\0';
    if (strncmp(text, WIRE_CHANGED, strlen(WIRE_CHANGED)) == 0)
        message_set(0, "%s:%s was removed or replaced while being read; read it again",
                    link->target.address, link->target.path);
    else
        message_set(0, "%s refuses to send %s: %s", link->target.address, link->target.path, text);
    return failure_keep(&link->failure, FARO_E_IO);
}

/* Either the file is short, or the number was harmed on its way. */
static faro_status take_short_reply(struct link *link)
{
    const struct link_request *request = link->first;
    const struct dataset *dataset = link->dataset;
    message_set(0, "%s/%s is damaged: it is shorter than it was written",
                dataset->dir_paths[manifest_member(&dataset->manifest, request->member)->dir],
                manifest_file_name(&dataset->manifest, request->member, request->file).text);
    return ++link->short_replies < DOUBTS_MAX ? FARO_E_IO : failure_keep(&link->failure, FARO_E_IO);
}

static void count_bytes(const struct link *link, const struct link_request *request)
{
    link->stats->bytes_in += request->size;
    /* A merge shows its own progress. */
    if (link->dataset && request->file == MAP_DATA &&
        link->dataset->manifest.schema.sorting == SORTING_NONE)
        link->stats->done_bytes += request->size;
}

/* Completes the first request. Only failures that the link has kept are final. */
static faro_status receive_reply(struct link *link)
{
    struct link_request *request = link->first;
    TRY(receive(link, link->frame, WIRE_LENGTH_BYTES));
    uint64_t frame_bytes = load_be64(link->frame) - WIRE_LENGTH_BYTES;
    if (frame_bytes > sizeof link->frame)
        return senseless();
    TRY(receive(link, link->frame, frame_bytes));

    struct stream_id id;
    struct wire_reader fields = {.rest = {link->frame, frame_bytes}};
    uint8_t type = wire_get_u8(&fields);
    if (!link->in_flight || !bytes_equal(wire_get_str(&fields), id_of(link, request, &id)))
        return senseless();
    if (type == WIRE_STREAM_FAILURE) {
        struct bytes reason = wire_get_str(&fields);
        return wire_read_whole(&fields) ? take_refusal(link, reason) : senseless();
    }
    uint64_t size = wire_get_i64(&fields);
    if (type != WIRE_STREAM_RESPONSE || !wire_read_whole(&fields) || size > request->size)
        return senseless();
    if (size < request->size && request->member != LINK_MANIFEST)
        return take_short_reply(link);
    TRY(receive(link, request->data, size));

    request->size = size;
    request->pending = false;
    link->first = request->next;
    link->in_flight--;
    link->replies++;
    link->short_replies = 0;
    count_bytes(link, request);
    return FARO_OK;
}

static faro_status give_up(struct link *link, const char *hint)
{
    message_set(0, "%s: %s; %s", link->target.address, message_get(), hint);
    return failure_keep(&link->failure, FARO_E_IO);
}

/* Takes one reply, over as many connections as that needs. */
static faro_status advance(struct link *link)
{
    uint64_t began_ns = machine_now_ns();
    for (unsigned attempt = 1, pause_ms = 0;; attempt++) {
        if ((link->fd >= 0 || dial(link) == FARO_OK) && receive_reply(link) == FARO_OK)
            return FARO_OK;
        TRY(failure_raise(&link->failure));
        if (!link->replies && attempt == DOUBTS_MAX)
            return give_up(link, "is it 'faro serve' that listens there?");
        if ((machine_now_ns() - began_ns) / 1000000000 >= link->target.timeout_seconds)
            return give_up(link, "gave up after --timeout, and the output is incomplete");
        hang_up(link);
        stats_note(link->stats, "reconnections", "%" PRIu64, ++link->reconnections);
        poll(NULL, 0, (int)pause_ms);
        pause_ms = MIN(2 * pause_ms + 10, PAUSE_MS_MAX);
    }
}

faro_status link_wait(struct link *link, const struct link_request *request)
{
    TRY(failure_raise(&link->failure));
    send_requests(link);
    while (request->pending)
        TRY(advance(link));
    return FARO_OK;
}
