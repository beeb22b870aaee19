#include "serve/client_cache.h"

#include <sys/mman.h>

/* Long enough to make a request's cost vanish, and short enough to be read while still cached. */
#define PIECE_BYTES_MAX (256 * KIB)
#define LANE_PIECES_WANTED 4
#define LANE_PIECES_MIN 2
/* What a path of 100 Gbit/s holds at a round trip of a millisecond or so. */
#define LANE_BYTES_MAX (16 * MIB)

/* What is still to be read of a file, in whole blocks. */
struct outlook {
    uint64_t offset, end;
};

/* Holds the part of one aligned piece that is wanted. A size of 0 is an empty slot. */
struct slot {
    struct link_request request;
    bool begun; /* the reader has had some of it */
    bool checked[PIECE_BYTES_MAX / MAP_BLOCK_BYTES];
};

faro_status client_cache_open(struct client_cache *cache, size_t memory_bytes, size_t lane_bytes)
{
    struct budget *budget = &cache->dataset->engine->budget;
    uint32_t members = MAX(cache->member_end - cache->member_begin, 1);
    lane_bytes = MIN(lane_bytes, LANE_BYTES_MAX);
    size_t piece_bytes = (size_t)1 << bit_width(lane_bytes / LANE_PIECES_WANTED / 2);
    cache->piece_bytes = CLAMP(piece_bytes, MAP_BLOCK_BYTES, PIECE_BYTES_MAX);
    cache->depth = MAX(lane_bytes / cache->piece_bytes, LANE_PIECES_MIN);
    cache->lanes = CLAMP(memory_bytes / cache->piece_bytes / cache->depth, 1, members);
    size_t slots = (size_t)cache->lanes * cache->depth;
    TRY(region_reserve(&cache->outlooks, budget, members * sizeof(struct outlook)));
    TRY(region_reserve(&cache->slots, budget, slots * sizeof(struct slot)));
    TRY(region_reserve(&cache->pieces, budget, slots * cache->piece_bytes));
    /* Short files touch little of their lanes, and clearing huge pages would be most of the job. */
    madvise(cache->pieces.data, cache->pieces.size, MADV_NOHUGEPAGE);
    return FARO_OK;
}

void client_cache_close(struct client_cache *cache)
{
    region_free(&cache->outlooks);
    region_free(&cache->slots);
    region_free(&cache->pieces);
}

static struct outlook *outlook_of(const struct client_cache *cache, uint32_t member)
{
    return (struct outlook *)cache->outlooks.data + (member - cache->member_begin);
}

static uint64_t file_bytes(const struct client_cache *cache, uint32_t member)
{
    const struct dataset *dataset = cache->dataset;
    return map_file_bytes(cache->file, dataset->partitions,
                          manifest_member(&dataset->manifest, member)->bytes);
}

static struct slot *slot_for(const struct client_cache *cache, uint32_t member, uint64_t offset)
{
    size_t lane = member % cache->lanes, piece = offset / cache->piece_bytes;
    return (struct slot *)cache->slots.data + lane * cache->depth + piece % cache->depth;
}

static bool holds(const struct slot *slot, uint32_t member, uint64_t offset)
{
    return slot->request.member == member && offset - slot->request.offset < slot->request.size;
}

/* Asks for the blocks from `offset` on, up to `end` or the end of their piece. */
static void fill(struct client_cache *cache, struct slot *slot, uint32_t member, uint64_t offset,
                 uint64_t end)
{
    size_t index = slot - (struct slot *)cache->slots.data;
    *slot = (struct slot){.request = {
                              .member = member,
                              .file = cache->file,
                              .offset = offset,
                              .size = MIN(end, round_up(offset + 1, cache->piece_bytes)) - offset,
                              .data = cache->pieces.data + index * cache->piece_bytes,
                          }};
    link_submit(cache->link, &slot->request);
}

/* Fills a file's lane, but for slots that bytes are on their way to. */
static void look_ahead(struct client_cache *cache, uint32_t member)
{
    const struct outlook *outlook = outlook_of(cache, member);
    uint64_t offset = outlook->offset;
    for (uint32_t i = 0; i < cache->depth && offset < outlook->end; i++) {
        struct slot *slot = slot_for(cache, member, offset);
        if (!slot->request.pending && !holds(slot, member, offset))
            fill(cache, slot, member, offset, outlook->end);
        offset = round_up(offset + 1, cache->piece_bytes);
    }
}

static bool lanes_are_shared(const struct client_cache *cache)
{
    return cache->lanes < cache->member_end - cache->member_begin;
}

/* The half behind the reader is left alone, because a merge goes back and forth in it. */
static void hand_lanes_on(struct client_cache *cache, uint32_t member)
{
    if (cache->frontier <= member || cache->frontier - member > cache->lanes)
        cache->frontier = member + 1;
    while (cache->frontier < MIN(member + 1 + cache->lanes / 2, cache->member_end))
        look_ahead(cache, cache->frontier++);
}

faro_status client_cache_get(struct client_cache *cache, uint32_t member, uint64_t offset,
                             struct remote_block *block)
{
    offset &= ~(MAP_BLOCK_BYTES - 1);
    struct outlook *outlook = outlook_of(cache, member);
    struct slot *slot = slot_for(cache, member, offset);
    struct link_request *request = &slot->request;
    bool held = holds(slot, member, offset);
    if (!held) {
        TRY(link_wait(cache->link, request));
        uint64_t end = MAX(outlook->end, offset + MAP_BLOCK_BYTES);
        fill(cache, slot, member, offset, MIN(end, file_bytes(cache, member)));
    }
    bool new_piece = !held || !slot->begun;
    slot->begun = true;
    outlook->offset = offset;
    if (new_piece)
        look_ahead(cache, member);
    if (lanes_are_shared(cache))
        hand_lanes_on(cache, member);
    TRY(link_wait(cache->link, request));

    size_t at = offset - request->offset;
    *block = (struct remote_block){{request->data + at, MIN(MAP_BLOCK_BYTES, request->size - at)},
                                   &slot->checked[at / MAP_BLOCK_BYTES]};
    return FARO_OK;
}

void client_cache_expect(struct client_cache *cache, uint32_t member, uint64_t offset, uint64_t end)
{
    struct outlook *outlook = outlook_of(cache, member);
    end = offset < end ? MIN(round_up(end, MAP_BLOCK_BYTES), file_bytes(cache, member)) : 0;
    if (end == outlook->end)
        return;
    *outlook = (struct outlook){offset & ~(MAP_BLOCK_BYTES - 1), end};
    if (!lanes_are_shared(cache))
        look_ahead(cache, member);
}

void client_cache_forget(struct client_cache *cache, uint32_t member)
{
    struct slot *lane = slot_for(cache, member, 0);
    for (struct slot *slot = lane; slot < lane + cache->depth; slot++)
        if (slot->request.member == member && slot->begun)
            *slot = (struct slot){0};
}
