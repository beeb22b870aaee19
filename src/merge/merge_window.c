#include "merge/merge_window.h"

#include <stdlib.h>

/* A mark's last byte says that the key is empty, and that the others are the value's. */
#define MARK_OF_VALUE 1

static struct mark mark_of(const struct order *order, const struct records *records, uint32_t begin,
                           uint32_t end)
{
    struct records stride = records_range(records, begin, end);
    struct mark mark = {.stride_bytes = records_bytes(&stride)};
    if (order->compare)
        return mark;
    uint8_t start[sizeof mark.words] = {0};
    struct bytes key = records_key(records, end - 1);
    if (!key.size && order->by_value) {
        key = records_value(records, end - 1);
        key.size -= order->value_trim;
        start[sizeof start - 1] = MARK_OF_VALUE;
    }
    if (key.size)
        memcpy(start, key.data, MIN(key.size, sizeof start - 1));
    for (size_t i = 0; i < COUNT_OF(mark.words); i++)
        mark.words[i] = load_be64(start + i * sizeof *mark.words);
    return mark;
}

void loaded_block_mark(const struct window *window, struct loaded_block *block)
{
    const struct records *records = &block->records;
    if (!records->count)
        return;
    /* All the open strides together come to one slice at most. */
    size_t fitting = records->count * window->slice_bytes / (records_bytes(records) + 1);
    size_t longest = MAX(MIN(fitting, window->slice_records) / window->cursor_count, 1);
    size_t fences = (records->count + longest - 1) / longest;
    block->stride = (records->count + fences - 1) / fences;
    for (uint32_t i = 0, begin = 0, end; i < BLOCK_MARKS && begin < records->count;
         i++, begin = end) {
        end = MIN(begin + block->stride, records->count);
        block->marks[i] = mark_of(window->order, records, begin, end);
    }
}

static bool fence_before(const struct window *window, const struct cursor *a,
                         const struct cursor *b)
{
    const uint64_t *x = a->mark.words, *y = b->mark.words;
    size_t words = COUNT_OF(a->mark.words);
    if (!((x[words - 1] ^ y[words - 1]) & MARK_OF_VALUE))
        for (size_t i = 0; i < words; i++)
            if (x[i] != y[i])
                return (x[i] < y[i]) != window->order->descending;
    int sign = order_compare(window->order, &a->current->records, a->fence - 1,
                             &b->current->records, b->fence - 1);
    return sign ? sign < 0 : a < b;
}

static void sift_up(struct window *window, size_t at, struct cursor *cursor)
{
    for (; at && fence_before(window, cursor, window->heap[(at - 1) / 2]); at = (at - 1) / 2)
        window->heap[at] = window->heap[(at - 1) / 2];
    window->heap[at] = cursor;
}

/* A new fence mostly belongs near the bottom, so going all the way there halves the comparisons. */
static void replace_lowest(struct window *window, struct cursor *cursor)
{
    struct cursor **heap = window->heap;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < window->heap_count; at = child) {
        child +=
            child + 1 < window->heap_count && fence_before(window, heap[child + 1], heap[child]);
        heap[at] = heap[child];
    }
    sift_up(window, at, cursor);
}

static void unwant(struct window *window, struct cursor *cursor)
{
    struct cursor **link = &window->wanted_first, *before = NULL;
    for (; *link != cursor; link = &before->next_wanted)
        before = *link;
    *link = cursor->next_wanted;
    if (window->wanted_last == cursor)
        window->wanted_last = before;
    cursor->wanted = false;
}

static void want(struct window *window, struct cursor *cursor)
{
    bool urgent = !cursor->current && !cursor->ahead;
    unsigned depth = cursor->run->read ? 1 : MAX(window->depth, 1);
    if (cursor->exhausted || cursor->ahead_count >= depth || (cursor->wanted && !urgent))
        return;
    if (cursor->wanted)
        unwant(window, cursor);
    cursor->wanted = true;
    struct cursor **link =
        urgent || !window->wanted_first ? &window->wanted_first : &window->wanted_last->next_wanted;
    cursor->next_wanted = *link;
    *link = cursor;
    if (!cursor->next_wanted)
        window->wanted_last = cursor;
}

static void set_fence(struct window *window, struct cursor *cursor)
{
    const struct loaded_block *block = cursor->current;
    uint32_t count = cursor->count, index = cursor->position / cursor->stride;
    cursor->fence = MIN(cursor->position + cursor->stride, count);
    cursor->mark = index < BLOCK_MARKS
                       ? block->marks[index]
                       : mark_of(window->order, &block->records, cursor->position, cursor->fence);
    __builtin_prefetch(&block->marks[MIN(index + 1, BLOCK_MARKS - 1)]);
    if (window->depth || cursor->fence >= count - count / 4)
        want(window, cursor);
}

static void release_block(struct window *window, struct loaded_block *block)
{
    if (!block || --block->references)
        return;
    window->held_bytes -= block->weight_bytes;
    region_shrink(&block->buffer, spill_load_bytes(window->job));
    block->next = window->free_blocks;
    window->free_blocks = block;
}

static bool starves(const struct cursor *cursor)
{
    return !cursor->current && (cursor->ahead || !cursor->exhausted);
}

/* Moves on to the next block, if it has arrived. */
static void enter_block(struct window *window, struct cursor *cursor)
{
    cursor->current = NULL;
    cursor->position = 0;
    while (!cursor->current && cursor->ahead && cursor->ahead->loaded) {
        struct loaded_block *block = cursor->ahead;
        cursor->ahead = block->next;
        cursor->ahead_count--;
        if (block->records.count)
            cursor->current = block;
        else
            release_block(window, block);
    }
    window->starving += starves(cursor);
    if (!cursor->current) {
        want(window, cursor);
        return;
    }
    cursor->count = cursor->current->records.count;
    cursor->stride = cursor->current->stride;
    set_fence(window, cursor);
}

static void take_stride(struct window *window, struct cursor *cursor)
{
    struct loaded_block *block = cursor->current;
    window->taken_bytes += cursor->mark.stride_bytes;
    window->taken_records += cursor->fence - cursor->position;
    window->bound_block = block;
    cursor->position = cursor->fence;
    if (cursor->position < cursor->count) {
        set_fence(window, cursor);
        return;
    }
    block->next = cursor->spent;
    cursor->spent = block;
    window->spent_count++;
    enter_block(window, cursor);
}

bool window_advance(struct window *window)
{
    while (window->taken_bytes < window->slice_bytes &&
           window->taken_records < window->slice_records &&
           window->spent_count < window->spent_max) {
        if (window->starving)
            return false;
        if (!window->heap_count)
            return window->taken_records;
        struct cursor *cursor = window->heap[0];
        take_stride(window, cursor);
        if (!cursor->current)
            cursor = window->heap[--window->heap_count];
        if (window->heap_count)
            replace_lowest(window, cursor);
    }
    return true;
}

static void set_share(const struct window *window, struct cut *cut, size_t index,
                      struct share share)
{
    if (share.block == window->bound_block) {
        cut->bound_share = index;
        share.most = share.end;
    }
    cut->shares[index] = share;
}

static void cut_cursor(const struct window *window, struct cursor *cursor, struct cut *cut)
{
    for (const struct loaded_block *block = cursor->spent; block; block = block->next)
        cut->share_count++;
    /* The cursor's reference to a spent block passes to the cut. */
    for (size_t index = cut->share_count; cursor->spent; cursor->spent = cursor->spent->next) {
        uint32_t count = cursor->spent->records.count;
        set_share(window, cut, --index, (struct share){cursor->spent, count, count});
    }
    if (cursor->current) {
        cursor->current->references++;
        set_share(window, cut, cut->share_count++,
                  (struct share){cursor->current, cursor->position, cursor->fence});
    }
}

void window_cut(struct window *window, struct cut *cut)
{
    cut->share_count = 0;
    for (size_t i = 0; i < window->cursor_count; i++)
        cut_cursor(window, &window->cursors[i], cut);
    window->taken_bytes = window->taken_records = window->spent_count = 0;
}

/* With presorted input most runs have nothing to give, so the first look is at the start. */
static uint32_t probe_of(const struct share *share, bool first)
{
    return first ? share->end : share->end + (share->most - share->end) / 2;
}

/* Fetches the next probe of every open share, so that the misses overlap. False if none is open. */
static bool prefetch_probes(const struct cut *cut, bool first)
{
    const struct share *end = cut->shares + cut->share_count;
    bool open = false;
    for (const struct share *share = cut->shares; share < end; share++) {
        if (share->end == share->most)
            continue;
        const struct records *records = &share->block->records;
        uint32_t at = probe_of(share, first);
        __builtin_prefetch(records->key_at ? records->keys + records->key_at[at]
                                           : records->values + records->value_at[at]);
        open = true;
    }
    return open;
}

/* Binary searches, one step in all the shares at a time. */
void cut_search(const struct window *window, struct cut *cut)
{
    const struct share *bound = &cut->shares[cut->bound_share];
    for (bool first = true; prefetch_probes(cut, first); first = false) {
        for (struct share *share = cut->shares; share < cut->shares + cut->share_count; share++) {
            if (share->end == share->most)
                continue;
            uint32_t at = probe_of(share, first);
            int limit = window->whole_keys || share < bound ? 1 : 0;
            bool within = order_compare(window->order, &share->block->records, at,
                                        &bound->block->records, bound->end - 1) < limit;
            share->end = within ? at + 1 : share->end;
            share->most = within ? share->most : at;
        }
    }
}

void cut_make_parts(struct cut *cut)
{
    cut->part_count = cut->record_count = 0;
    for (const struct share *share = cut->shares; share < cut->shares + cut->share_count; share++) {
        struct loaded_block *block = share->block;
        if (share->end <= block->begin)
            continue;
        cut->parts[cut->part_count++] = records_range(&block->records, block->begin, share->end);
        cut->record_count += share->end - block->begin;
        block->begin = share->end;
    }
}

void window_release(struct window *window, struct cut *cut)
{
    while (cut->share_count)
        release_block(window, cut->shares[--cut->share_count].block);
}

faro_status window_claim(struct window *window, size_t weight_bytes, struct loaded_block **out)
{
    struct loaded_block *block = window->free_blocks ?: calloc(1, sizeof *block);
    if (!block)
        return fail_memory();
    window->free_blocks = block->next;
    memset(block, 0, offsetof(struct loaded_block, buffer));
    block->references = 1;
    block->weight_bytes = weight_bytes;
    window->held_bytes += weight_bytes;

    struct cursor *cursor = window->wanted_first;
    unwant(window, cursor);
    *(cursor->ahead ? &cursor->ahead_last->next : &cursor->ahead) = block;
    cursor->ahead_last = block;
    cursor->ahead_count++;
    cursor->exhausted = ++cursor->blocks_claimed == cursor->run->spill.block_count;
    want(window, cursor);
    *out = block;
    return FARO_OK;
}

void window_deliver(struct window *window, struct cursor *cursor, struct loaded_block *block)
{
    block->loaded = true;
    cursor->exhausted |= !block->records.count;
    if (block->buffer.size > block->weight_bytes + PAGE_BYTES) {
        window->held_bytes += block->buffer.size - block->weight_bytes;
        block->weight_bytes = block->buffer.size;
    }
    if (cursor->current || block != cursor->ahead)
        return;
    window->starving--;
    enter_block(window, cursor);
    if (cursor->current)
        sift_up(window, window->heap_count++, cursor);
}

void window_start(struct window *window)
{
    for (size_t i = window->cursor_count; i--;)
        enter_block(window, &window->cursors[i]);
}

static void release_list(struct window *window, struct loaded_block *block)
{
    for (struct loaded_block *next; block; block = next) {
        next = block->next;
        release_block(window, block);
    }
}

void window_free(struct window *window)
{
    for (size_t i = 0; i < window->cursor_count; i++) {
        release_block(window, window->cursors[i].current);
        release_list(window, window->cursors[i].ahead);
        release_list(window, window->cursors[i].spent);
    }
    for (struct loaded_block *block = window->free_blocks, *next; block; block = next) {
        next = block->next;
        region_free(&block->buffer);
        free(block);
    }
    free(window->cursors);
    free(window->heap);
}
