/* A connection's queue of replies, when memory is short. */
#include "serve/session/reply.h"
#include "support/support.h"

static struct budget budget = {.limit_bytes = 128 * MIB};
static struct service service = {.budget = &budget};
static uint8_t text[4 * KIB];

static faro_status queue_frame(struct connection *connection, size_t size)
{
    return reply_queue_frame(connection, &(struct wire_writer){text, size, size});
}

Test(serve_reply, a_connection_at_its_limit_gets_only_short_replies)
{
    struct connection *connection;
    struct connection_buffer held = {0};
    assert_ok(connection_open(&service, -1, "peer", &connection));
    assert_ok(connection_resize(connection, &held, CONNECTION_BYTES_MAX));
    assert_ok(queue_frame(connection, 100));
    cr_assert(queue_frame(connection, sizeof text) == FARO_E_LIMIT);
    connection_free(connection, &held);
    connection_close(connection);
    cr_assert(budget.used_bytes == 0);
}

/* Its place is needed for the failure reply. */
Test(serve_reply, a_frame_that_finds_no_memory_takes_no_place)
{
    struct connection *connection;
    assert_ok(connection_open(&service, -1, "peer", &connection));
    budget.limit_bytes = budget.used_bytes;
    cr_assert(queue_frame(connection, 100) == FARO_E_MEMORY && connection->reply_count == 0);
    connection_close(connection);
}
