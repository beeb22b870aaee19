#include "serve/client/read_ahead.h"

#include <sys/mman.h>

/* Large enough to hide a request's cost, and small enough to stay in the processor's cache. */
#define PIECE_BYTES_MAX (256 * KIB)
#define WINDOW_PIECES_WANTED 4
#define WINDOW_PIECES_MIN 2
/* The bytes in flight at 100 Gbit/s with a round trip of about a millisecond. */
#define WINDOW_BYTES_MAX (16 * MIB)

/* What is still to be read of a file, in whole blocks. */
struct unread_range {
    uint64_t offset, end;
};

/* Holds the part of one aligned piece that is wanted. A size of 0 is an empty slot. */
struct read_ahead_slot {
    struct range_request request;
    bool begun; /* the reader has had some of it */
    bool checked[PIECE_BYTES_MAX / MAP_BLOCK_BYTES];
};

faro_status read_ahead_open(struct read_ahead *ahead, size_t memory_bytes, size_t window_bytes)
{
    struct budget *budget = &ahead->dataset->engine->budget;
    uint32_t members = MAX(ahead->member_end - ahead->member_begin, 1);
    window_bytes = MIN(window_bytes, WINDOW_BYTES_MAX);
    size_t piece_bytes = (size_t)1 << bit_width(window_bytes / WINDOW_PIECES_WANTED / 2);
    ahead->piece_bytes = CLAMP(piece_bytes, MAP_BLOCK_BYTES, PIECE_BYTES_MAX);
    ahead->depth = MAX(window_bytes / ahead->piece_bytes, WINDOW_PIECES_MIN);
    ahead->windows = CLAMP(memory_bytes / ahead->piece_bytes / ahead->depth, 1, members);
    size_t slots = (size_t)ahead->windows * ahead->depth;
    TRY(region_reserve(&ahead->unread_ranges, budget, members * sizeof(struct unread_range)));
    TRY(region_reserve(&ahead->slots, budget, slots * sizeof(struct read_ahead_slot)));
    TRY(region_reserve(&ahead->pieces, budget, slots * ahead->piece_bytes));
    /* Short files touch little of a window, and clearing huge pages would be most of the job. */
    madvise(ahead->pieces.data, ahead->pieces.size, MADV_NOHUGEPAGE);
    return FARO_OK;
}

void read_ahead_close(struct read_ahead *ahead)
{
    region_free(&ahead->unread_ranges);
    region_free(&ahead->slots);
    region_free(&ahead->pieces);
}

static struct unread_range *unread_of(const struct read_ahead *ahead, uint32_t member)
{
    return (struct unread_range *)ahead->unread_ranges.data + (member - ahead->member_begin);
}

static uint64_t file_bytes(const struct read_ahead *ahead, uint32_t member)
{
    const struct dataset *dataset = ahead->dataset;
    return map_file_bytes(ahead->file, dataset->partitions,
                          manifest_member(&dataset->manifest, member)->bytes);
}

static struct read_ahead_slot *slot_for(const struct read_ahead *ahead, uint32_t member,
                                        uint64_t offset)
{
    size_t window = member % ahead->windows, piece = offset / ahead->piece_bytes;
    return (struct read_ahead_slot *)ahead->slots.data + window * ahead->depth +
           piece % ahead->depth;
}

static bool covers(const struct read_ahead_slot *slot, uint32_t member, uint64_t offset)
{
    return slot->request.member == member && offset - slot->request.offset < slot->request.size;
}

/* Asks for the blocks from `offset` on, up to `end` or the end of their piece. */
static void fill(struct read_ahead *ahead, struct read_ahead_slot *slot, uint32_t member,
                 uint64_t offset, uint64_t end)
{
    size_t index = slot - (struct read_ahead_slot *)ahead->slots.data;
    *slot = (struct read_ahead_slot){
        .request = {
            .member = member,
            .file = ahead->file,
            .offset = offset,
            .size = MIN(end, round_up(offset + 1, ahead->piece_bytes)) - offset,
            .data = ahead->pieces.data + index * ahead->piece_bytes,
        }};
    channel_submit(ahead->channel, &slot->request);
}

/* Fills a file's window, except for slots whose requests are still pending. */
static void look_ahead(struct read_ahead *ahead, uint32_t member)
{
    const struct unread_range *unread = unread_of(ahead, member);
    uint64_t offset = unread->offset;
    for (uint32_t i = 0; i < ahead->depth && offset < unread->end; i++) {
        struct read_ahead_slot *slot = slot_for(ahead, member, offset);
        if (!slot->request.pending && !covers(slot, member, offset))
            fill(ahead, slot, member, offset, unread->end);
        offset = round_up(offset + 1, ahead->piece_bytes);
    }
}

static bool windows_are_shared(const struct read_ahead *ahead)
{
    return ahead->windows < ahead->member_end - ahead->member_begin;
}

/* Half of the windows stay with files behind the reader, because a merge returns to those. */
static void reassign_windows(struct read_ahead *ahead, uint32_t member)
{
    if (ahead->next_member <= member || ahead->next_member - member > ahead->windows)
        ahead->next_member = member + 1;
    while (ahead->next_member < MIN(member + 1 + ahead->windows / 2, ahead->member_end))
        look_ahead(ahead, ahead->next_member++);
}

static faro_status get(struct remote_files *files, uint32_t member, enum map_file file,
                       uint64_t offset, struct remote_block *block)
{
    struct read_ahead *ahead = &((struct read_ahead_files *)files)->kinds[file];
    offset &= ~(MAP_BLOCK_BYTES - 1);
    struct unread_range *unread = unread_of(ahead, member);
    struct read_ahead_slot *slot = slot_for(ahead, member, offset);
    struct range_request *request = &slot->request;
    bool hit = covers(slot, member, offset);
    if (!hit) {
        TRY(channel_wait(ahead->channel, request));
        uint64_t end = MAX(unread->end, offset + MAP_BLOCK_BYTES);
        fill(ahead, slot, member, offset, MIN(end, file_bytes(ahead, member)));
    }
    bool new_piece = !hit || !slot->begun;
    slot->begun = true;
    unread->offset = offset;
    if (new_piece)
        look_ahead(ahead, member);
    if (windows_are_shared(ahead))
        reassign_windows(ahead, member);
    TRY(channel_wait(ahead->channel, request));

    size_t at = offset - request->offset;
    *block = (struct remote_block){{request->data + at, MIN(MAP_BLOCK_BYTES, request->size - at)},
                                   &slot->checked[at / MAP_BLOCK_BYTES]};
    return FARO_OK;
}

static void expect(struct remote_files *files, uint32_t member, enum map_file file, uint64_t offset,
                   uint64_t end)
{
    struct read_ahead *ahead = &((struct read_ahead_files *)files)->kinds[file];
    struct unread_range *unread = unread_of(ahead, member);
    end = offset < end ? MIN(round_up(end, MAP_BLOCK_BYTES), file_bytes(ahead, member)) : 0;
    if (end == unread->end)
        return;
    *unread = (struct unread_range){offset & ~(MAP_BLOCK_BYTES - 1), end};
    if (!windows_are_shared(ahead))
        look_ahead(ahead, member);
}

static void forget(struct remote_files *files, uint32_t member)
{
    for (unsigned file = 0; file < MAP_FILES; file++) {
        struct read_ahead *ahead = &((struct read_ahead_files *)files)->kinds[file];
        struct read_ahead_slot *window = slot_for(ahead, member, 0);
        for (struct read_ahead_slot *slot = window; slot < window + ahead->depth; slot++)
            if (slot->request.member == member && slot->begun)
                *slot = (struct read_ahead_slot){0};
    }
}

const struct remote_files read_ahead_operations = {get, expect, forget};
