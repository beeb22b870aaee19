/* A chunk is a cache line that links to the next chunk, then its bytes. */
#include "ops/partition/partition_buffers.h"

#include "codec/framing.h"

#define LINK_BYTES 64
#define CHUNK_BYTES (2 * KIB)
#define STRIDE (LINK_BYTES + CHUNK_BYTES)

static struct partition_buffer *buffer_of(const struct partition_buffers *buffers,
                                          uint32_t partition)
{
    return (struct partition_buffer *)buffers->table.data + partition;
}

static uint32_t *link_of(const struct partition_buffers *buffers, uint32_t chunk)
{
    return (uint32_t *)(buffers->pool.data + chunk);
}

size_t partition_buffers_ample_bytes(uint32_t count)
{
    return count * (BUFFERED_BLOCK_BYTES / CHUNK_BYTES * STRIDE);
}

faro_status partition_buffers_reserve(struct partition_buffers *buffers, size_t pool_bytes)
{
    if (!buffers->encoder)
        TRY(encoder_open_segment(buffers->codec, 0, buffers->budget, &buffers->encoder));
    TRY(region_reserve(&buffers->table, buffers->budget,
                       buffers->count * sizeof(struct partition_buffer)));
    return region_reserve(&buffers->pool, buffers->budget, pool_bytes);
}

void partition_buffers_free(struct partition_buffers *buffers)
{
    encoder_close(buffers->encoder);
    region_free(&buffers->table);
    region_free(&buffers->pool);
    *buffers = (struct partition_buffers){
        .budget = buffers->budget, .count = buffers->count, .codec = buffers->codec};
}

/* Spare chunks come first, while they are in the cache. */
static bool take_chunk(struct partition_buffers *buffers, uint32_t *chunk)
{
    if (buffers->spare_count) {
        *chunk = buffers->spare;
        buffers->spare = *link_of(buffers, *chunk);
        buffers->spare_count--;
        for (size_t line = 0; line < 4; line++)
            __builtin_prefetch(buffers->pool.data + buffers->spare + 64 * line, 1);
        return true;
    }
    if (buffers->pool.size - buffers->fresh < STRIDE)
        return false;
    *chunk = buffers->fresh;
    buffers->fresh += STRIDE;
    return true;
}

static bool extend(struct partition_buffers *buffers, struct partition_buffer *buffer)
{
    uint32_t chunk;
    if (buffer->chunks == BUFFERED_BLOCK_BYTES / CHUNK_BYTES || !take_chunk(buffers, &chunk))
        return false;
    *(buffer->chunks ? link_of(buffers, buffer->end - STRIDE) : &buffer->first) = chunk;
    buffer->chunks++;
    buffer->at = chunk + LINK_BYTES;
    buffer->end = chunk + STRIDE;
    return true;
}

struct bytes partition_buffers_add(struct partition_buffers *buffers, uint32_t partition,
                                   struct bytes bytes)
{
    struct partition_buffer *buffer = buffer_of(buffers, partition);
    while (bytes.size && (buffer->at < buffer->end || extend(buffers, buffer)))
        partition_buffers_add_quickly(buffers, partition,
                                      take_front(&bytes, buffer->end - buffer->at));
    return bytes;
}

size_t partition_buffers_size(const struct partition_buffers *buffers, uint32_t partition)
{
    if (!buffers->table.data)
        return 0;
    const struct partition_buffer *buffer = buffer_of(buffers, partition);
    return buffer->chunks * CHUNK_BYTES - (buffer->end - buffer->at);
}

uint32_t partition_buffers_next_filled(struct partition_buffers *buffers)
{
    do
        buffers->last_emptied = (buffers->last_emptied + 1) % buffers->count;
    while (!buffer_of(buffers, buffers->last_emptied)->chunks);
    return buffers->last_emptied;
}

faro_status partition_buffers_encode(struct partition_buffers *buffers, uint32_t partition,
                                     uint8_t *out, size_t *size)
{
    uint8_t plain[BUFFERED_BLOCK_BYTES + SLACK_BYTES];
    struct partition_buffer *buffer = buffer_of(buffers, partition);
    size_t plain_size = partition_buffers_size(buffers, partition);
    for (uint32_t at = 0, chunk = buffer->first, next; at < plain_size; at += CHUNK_BYTES) {
        next = *link_of(buffers, chunk);
        const uint8_t *from = buffers->pool.data + chunk + LINK_BYTES;
        const uint8_t *soon = buffers->pool.data + (at + CHUNK_BYTES < plain_size ? next : chunk);
        for (size_t line = 0; line < MIN(CHUNK_BYTES, plain_size - at); line += 64) {
            __builtin_prefetch(soon + line);
            memcpy(plain + at + line, from + line, 64);
        }
        *link_of(buffers, chunk) = buffers->spare;
        buffers->spare = chunk;
        chunk = next;
    }
    buffers->spare_count += buffer->chunks;
    *buffer = (struct partition_buffer){0};
    memset(plain + plain_size, 0, SLACK_BYTES);
    return encoder_run(buffers->encoder, (struct bytes){plain, plain_size}, out, size);
}
