/* A chunk is a cache line that links to the next chunk, then its bytes. */
#include "api/bins.h"

#include "codec/framing.h"

#define LINK_BYTES 64
#define CHUNK_BYTES (2 * KIB)
#define STRIDE (LINK_BYTES + CHUNK_BYTES)

static struct bin *bin_of(const struct bins *bins, uint32_t partition)
{
    return (struct bin *)bins->table.data + partition;
}

static uint32_t *link_of(const struct bins *bins, uint32_t chunk)
{
    return (uint32_t *)(bins->pool.data + chunk);
}

size_t bins_ample_bytes(uint32_t count)
{
    return count * (BIN_BYTES / CHUNK_BYTES * STRIDE);
}

faro_status bins_reserve(struct bins *bins, size_t pool_bytes)
{
    if (!bins->encoder)
        TRY(encoder_open_segment(CODEC_LZ4, bins->budget, &bins->encoder));
    TRY(region_reserve(&bins->table, bins->budget, bins->count * sizeof(struct bin)));
    return region_reserve(&bins->pool, bins->budget, pool_bytes);
}

void bins_free(struct bins *bins)
{
    encoder_close(bins->encoder);
    region_free(&bins->table);
    region_free(&bins->pool);
    *bins = (struct bins){.budget = bins->budget, .count = bins->count};
}

/* Spare chunks come first, while they are in the cache. */
static bool take_chunk(struct bins *bins, uint32_t *chunk)
{
    if (bins->spare_count) {
        *chunk = bins->spare;
        bins->spare = *link_of(bins, *chunk);
        bins->spare_count--;
        for (size_t line = 0; line < 4; line++)
            __builtin_prefetch(bins->pool.data + bins->spare + 64 * line, 1);
        return true;
    }
    if (bins->pool.size - bins->fresh < STRIDE)
        return false;
    *chunk = bins->fresh;
    bins->fresh += STRIDE;
    return true;
}

static bool extend(struct bins *bins, struct bin *bin)
{
    uint32_t chunk;
    if (bin->chunks == BIN_BYTES / CHUNK_BYTES || !take_chunk(bins, &chunk))
        return false;
    *(bin->chunks ? link_of(bins, bin->end - STRIDE) : &bin->first) = chunk;
    bin->chunks++;
    bin->at = chunk + LINK_BYTES;
    bin->end = chunk + STRIDE;
    return true;
}

struct bytes bins_add(struct bins *bins, uint32_t partition, struct bytes bytes)
{
    struct bin *bin = bin_of(bins, partition);
    while (bytes.size && (bin->at < bin->end || extend(bins, bin)))
        bins_add_quickly(bins, partition, take_front(&bytes, bin->end - bin->at));
    return bytes;
}

size_t bins_size(const struct bins *bins, uint32_t partition)
{
    if (!bins->table.data)
        return 0;
    const struct bin *bin = bin_of(bins, partition);
    return bin->chunks * CHUNK_BYTES - (bin->end - bin->at);
}

uint32_t bins_next_filled(struct bins *bins)
{
    do
        bins->hand = (bins->hand + 1) % bins->count;
    while (!bin_of(bins, bins->hand)->chunks);
    return bins->hand;
}

faro_status bins_encode(struct bins *bins, uint32_t partition, uint8_t *out, size_t *size)
{
    uint8_t plain[BIN_BYTES];
    struct bin *bin = bin_of(bins, partition);
    size_t plain_size = bins_size(bins, partition);
    for (uint32_t at = 0, chunk = bin->first, next; at < plain_size; at += CHUNK_BYTES) {
        next = *link_of(bins, chunk);
        const uint8_t *from = bins->pool.data + chunk + LINK_BYTES;
        const uint8_t *soon = bins->pool.data + (at + CHUNK_BYTES < plain_size ? next : chunk);
        for (size_t line = 0; line < MIN(CHUNK_BYTES, plain_size - at); line += 64) {
            __builtin_prefetch(soon + line);
            memcpy(plain + at + line, from + line, 64);
        }
        *link_of(bins, chunk) = bins->spare;
        bins->spare = chunk;
        chunk = next;
    }
    bins->spare_count += bin->chunks;
    *bin = (struct bin){0};
    return encoder_run(bins->encoder, (struct bytes){plain, plain_size}, out, size);
}
