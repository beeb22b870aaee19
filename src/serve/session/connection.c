#include "serve/session/connection.h"

#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/machine.h"
#include "base/text.h"

/* A connection whose buffers exceed this must leave a quarter of the budget to the others. */
#define SMALL_CONNECTION_BYTES (128 * KIB)

size_t connection_memory_bytes(const struct service *service)
{
    return sizeof(struct connection) + session_memory_bytes(&service->policy);
}

faro_status connection_open(struct service *service, int fd, const char *peer,
                            struct connection **opened)
{
    TRY(budget_charge(service->budget, connection_memory_bytes(service)));
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        budget_release(service->budget, connection_memory_bytes(service));
        return fail_memory();
    }
    connection->service = service;
    connection->transport.fd = fd;
    connection->active_ns = machine_now_ns();
    snprintf(connection->peer, sizeof connection->peer, "%s", peer);
    TAILQ_INIT(&connection->fetches);
    service->log.metrics[METRIC_CONNECTIONS]++;
    faro_status status =
        session_begin(&connection->session, &service->policy, &connection->transport);
    if (status == FARO_OK) {
        *opened = connection;
    } else {
        connection->transport.fd = -1;
        connection_close(connection);
    }
    return status;
}

void connection_close(struct connection *connection)
{
    struct service *service = connection->service;
    while (connection->reply_count)
        connection_pop_reply(connection);
    for (struct fetch *fetch = TAILQ_FIRST(&connection->fetches), *next; fetch; fetch = next) {
        next = TAILQ_NEXT(fetch, link);
        connection_close_fetch(connection, fetch);
    }
    connection_free(connection, &connection->long_frame);
    connection_free(connection, &connection->long_reply);
    service->log.metrics[METRIC_CONNECTIONS]--;
    session_end(&connection->session);
    transport_close(&connection->transport);
    free(connection);
    budget_release(service->budget, connection_memory_bytes(service));
}

faro_status connection_resize_unlimited(struct connection *connection,
                                        struct connection_buffer *buffer, size_t size)
{
    struct budget *budget = connection->service->budget;
    TRY(budget_charge(budget, size));
    uint8_t *data = realloc(buffer->data, MAX(size, 1));
    budget_release(budget, data ? buffer->size : size);
    if (!data)
        return fail_memory();
    connection->buffer_bytes += size - buffer->size;
    *buffer = (struct connection_buffer){data, size};
    return FARO_OK;
}

faro_status connection_resize(struct connection *connection, struct connection_buffer *buffer,
                              size_t size)
{
    const struct budget *budget = connection->service->budget;
    size_t total = connection->buffer_bytes - buffer->size + size;
    if (total > CONNECTION_BYTES_MAX)
        return fail(FARO_E_LIMIT, "this connection's requests are beyond the limit of %s",
                    size_text(CONNECTION_BYTES_MAX).text);
    if (total > SMALL_CONNECTION_BYTES && budget->used_bytes + size > budget->limit_bytes / 4 * 3)
        return fail(FARO_E_MEMORY, "no room for a request of %s; raise the server's {memory}",
                    size_text(size).text);
    return connection_resize_unlimited(connection, buffer, size);
}

void connection_free(struct connection *connection, struct connection_buffer *buffer)
{
    if (!buffer->data)
        return;
    connection->buffer_bytes -= buffer->size;
    budget_release(connection->service->budget, buffer->size);
    free(buffer->data);
    *buffer = (struct connection_buffer){0};
}

void connection_pop_reply(struct connection *connection)
{
    struct reply *reply = connection_reply(connection, 0);
    block_bytes_release(&reply->bytes);
    block_store_release(reply->store);
    struct connection_buffer *whole = &connection->long_reply;
    if (!reply->is_piece)
        connection_free(connection, &reply->text);
    else if (reply->text.data + reply->text.size == whole->data + whole->size)
        connection_free(connection, whole);
    connection->first_reply++;
    connection->reply_count--;
    connection->sent_bytes = 0;
}

void connection_close_fetch(struct connection *connection, struct fetch *fetch)
{
    TAILQ_REMOVE(&connection->fetches, fetch, link);
    connection->fetch_count--;
    block_store_release(fetch->executor);
    connection_free(connection,
                    &(struct connection_buffer){(uint8_t *)fetch, FETCH_BYTES(fetch->count)});
}

enum next_step connection_refuse(struct connection *connection)
{
    connection->counts[METRIC_REFUSED]++;
    log_limited(&connection->service->log, "%s: closing: %s", connection->peer, message_get());
    return NEXT_CLOSE;
}

bool connection_is_quiet(const struct connection *connection)
{
    int unsent = 0, unread = 0;
    ioctl(connection->transport.fd, SIOCOUTQ, &unsent);
    ioctl(connection->transport.fd, SIOCINQ, &unread);
    return !connection->reply_count && !connection->long_reply.data && !connection->fetch_count &&
           !unsent && !unread && connection->input_begin == connection->input_end &&
           !transport_has_unsent(&connection->transport);
}
