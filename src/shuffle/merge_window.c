#include "shuffle/merge_window.h"

#include <stdlib.h>

static bool fence_before(const struct window *window, const struct cursor *a,
                         const struct cursor *b)
{
    int sign = order_compare(window->order, &a->current->records, a->fence - 1,
                             &b->current->records, b->fence - 1);
    return sign ? sign < 0 : a < b;
}

static void sift_down(struct window *window, size_t at)
{
    struct cursor **heap = window->heap, *cursor = heap[at];
    for (size_t child; (child = 2 * at + 1) < window->heap_count; at = child) {
        if (child + 1 < window->heap_count && fence_before(window, heap[child + 1], heap[child]))
            child++;
        if (!fence_before(window, heap[child], cursor))
            break;
        heap[at] = heap[child];
    }
    heap[at] = cursor;
}

static void heap_push(struct window *window, struct cursor *cursor)
{
    size_t at = window->heap_count++;
    for (; at && fence_before(window, cursor, window->heap[(at - 1) / 2]); at = (at - 1) / 2)
        window->heap[at] = window->heap[(at - 1) / 2];
    window->heap[at] = cursor;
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
    bool starving = !cursor->current;
    if (cursor->loading || cursor->ended || cursor->ahead || (cursor->wanted && !starving))
        return;
    if (cursor->wanted)
        unwant(window, cursor);
    cursor->wanted = true;
    struct cursor **link = starving || !window->wanted_first ? &window->wanted_first
                                                             : &window->wanted_last->next_wanted;
    cursor->next_wanted = *link;
    *link = cursor;
    if (!cursor->next_wanted)
        window->wanted_last = cursor;
}

static void set_fence(struct window *window, struct cursor *cursor)
{
    uint32_t count = cursor->current->records.count;
    cursor->fence = MIN(cursor->position + cursor->stride, count);
    if (cursor->fence >= count - count / 4)
        want(window, cursor);
}

/* Moves on to the block that was loaded ahead, if there is one. */
static void enter_block(struct window *window, struct cursor *cursor)
{
    cursor->current = cursor->ahead;
    cursor->ahead = NULL;
    cursor->position = 0;
    if (!cursor->current) {
        window->starving += !cursor->ended;
        want(window, cursor);
        return;
    }
    /* All the open strides together come to one slice at most. */
    const struct records *records = &cursor->current->records;
    size_t fitting = records->count * window->slice_bytes / (records_bytes(records) + 1);
    cursor->stride = MAX(MIN(fitting, window->slice_records) / window->cursor_count, 1);
    set_fence(window, cursor);
}

static void take(struct window *window, struct cursor *cursor, uint32_t end)
{
    struct held *block = cursor->current;
    struct records taken = records_range(&block->records, cursor->position, end);
    window->taken_bytes += records_bytes(&taken);
    window->taken_records += taken.count;
    cursor->position = end;
    if (end < block->records.count) {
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
        window->bound_cursor = cursor;
        window->bound_block = &cursor->current->records;
        window->bound_at = cursor->fence - 1;
        take(window, cursor, cursor->fence);
        if (!cursor->current)
            window->heap[0] = window->heap[--window->heap_count];
        if (window->heap_count)
            sift_down(window, 0);
    }
    return true;
}

/* The first of the cursor's records that lies beyond the bound, or its fence. */
static uint32_t find_bound(const struct window *window, const struct cursor *cursor)
{
    int limit = window->whole_keys || cursor < window->bound_cursor ? 1 : 0;
    uint32_t low = cursor->position, high = cursor->fence;
    /* The first look is at the start: with presorted input, most runs have nothing to give. */
    for (uint32_t middle = low; low < high; middle = low + (high - low) / 2) {
        if (order_compare(window->order, &cursor->current->records, middle, window->bound_block,
                          window->bound_at) < limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void set_part(struct cut *cut, size_t index, struct held *block, uint32_t end)
{
    cut->parts[index] = records_range(&block->records, block->begin, end);
    cut->blocks[index] = block;
    block->begin = end;
}

static void cut_cursor(struct cursor *cursor, struct cut *cut)
{
    for (const struct held *block = cursor->spent; block; block = block->next)
        cut->part_count++;
    /* The cursor's reference to a spent block passes to the cut. */
    for (size_t index = cut->part_count; cursor->spent; cursor->spent = cursor->spent->next)
        set_part(cut, --index, cursor->spent, cursor->spent->records.count);
    if (cursor->current && cursor->position > cursor->current->begin) {
        cursor->current->references++;
        set_part(cut, cut->part_count++, cursor->current, cursor->position);
    }
}

void window_cut(struct window *window, struct cut *cut)
{
    cut->part_count = 0;
    window->heap_count = 0;
    for (size_t i = 0; i < window->cursor_count; i++) {
        struct cursor *cursor = &window->cursors[i];
        if (cursor->current && cursor != window->bound_cursor)
            take(window, cursor, find_bound(window, cursor));
        cut_cursor(cursor, cut);
        if (cursor->current)
            window->heap[window->heap_count++] = cursor;
    }
    for (size_t at = window->heap_count / 2; at--;)
        sift_down(window, at);
    cut->record_count = window->taken_records;
    window->taken_bytes = window->taken_records = window->spent_count = 0;
}

static void release_block(struct window *window, struct held *block)
{
    if (!block || --block->references)
        return;
    window->held_bytes -= block->weight_bytes;
    region_shrink(&block->buffer, spill_load_bytes(window->engine));
    block->next = window->free_blocks;
    window->free_blocks = block;
}

void window_release(struct window *window, struct cut *cut)
{
    while (cut->part_count)
        release_block(window, cut->blocks[--cut->part_count]);
}

faro_status window_claim(struct window *window, size_t weight_bytes, struct held **out)
{
    struct held *block = window->free_blocks ?: calloc(1, sizeof *block);
    if (!block)
        return fail_memory();
    window->free_blocks = block->next;
    *block = (struct held){.buffer = block->buffer, .weight_bytes = weight_bytes, .references = 1};
    window->held_bytes += weight_bytes;

    struct cursor *cursor = window->wanted_first;
    unwant(window, cursor);
    cursor->loading = true;
    cursor->blocks_claimed++;
    *out = block;
    return FARO_OK;
}

void window_deliver(struct window *window, struct cursor *cursor, struct held *block)
{
    const struct run *run = cursor->run;
    cursor->loading = false;
    cursor->ended = !block->records.count || cursor->blocks_claimed == run->spill.block_count;
    if (block->buffer.size > block->weight_bytes + PAGE_BYTES) {
        window->held_bytes += block->buffer.size - block->weight_bytes;
        block->weight_bytes = block->buffer.size;
    }
    if (block->records.count)
        cursor->ahead = block;
    else
        release_block(window, block);
    if (cursor->current)
        return;
    window->starving--;
    enter_block(window, cursor);
    if (cursor->current)
        heap_push(window, cursor);
}

void window_start(struct window *window)
{
    for (size_t i = window->cursor_count; i--;)
        enter_block(window, &window->cursors[i]);
}

void window_free(struct window *window)
{
    for (size_t i = 0; i < window->cursor_count; i++) {
        struct cursor *cursor = &window->cursors[i];
        release_block(window, cursor->current);
        release_block(window, cursor->ahead);
        for (struct held *block = cursor->spent, *next; block; block = next) {
            next = block->next;
            release_block(window, block);
        }
    }
    for (struct held *block = window->free_blocks, *next; block; block = next) {
        next = block->next;
        region_free(&block->buffer);
        free(block);
    }
    free(window->cursors);
    free(window->heap);
}
