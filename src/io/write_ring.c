#include "io/write_ring.h"

static faro_status finish(struct write_ring *ring, struct ring_write *write, bool dropped)
{
    if (!write->op.size)
        return FARO_OK;
    io_finish(ring->queue, &write->op);
    faro_status status = ring->ended(ring->context, write, dropped);
    write->op.size = 0;
    return status;
}

faro_status write_ring_take(struct write_ring *ring, struct ring_write **write)
{
    for (;; io_await(ring->queue, &ring->writes[ring->next].op)) {
        for (unsigned age = 0; age < ring->count; age++) {
            unsigned index = (ring->next + age) % ring->count;
            if (ring->writes[index].op.busy)
                continue;
            ring->next = (index + 1) % ring->count;
            *write = &ring->writes[index];
            return finish(ring, *write, false);
        }
    }
}

faro_status write_ring_drain(struct write_ring *ring)
{
    for (unsigned age = 0; age < ring->count; age++)
        TRY(finish(ring, &ring->writes[(ring->next + age) % ring->count], false));
    return FARO_OK;
}

void write_ring_close(struct write_ring *ring)
{
    for (unsigned i = 0; i < ring->count; i++) {
        finish(ring, &ring->writes[i], true);
        region_free(&ring->writes[i].buffer);
    }
}
