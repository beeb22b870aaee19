#include "merge/merge_window.h"

#include <stdlib.h>

#include "spill/large_record.h"

/* With this many, about one slice in 100,000 is twice its target size. */
#define SAMPLES_PER_SLICE 32
/* A fence's last byte says that the key is empty, and that the others are the value's. */
#define FENCE_OF_VALUE 1

static struct record_head record_at(const struct loaded_block *block, uint32_t ordinal,
                                    const struct block_list *pieces)
{
    static const struct block_list none;
    if (block->kind == BLOCK_HEAD)
        return large_record_head(&block->records, pieces);
    struct bytes key = records_key(&block->records, ordinal);
    struct bytes value = records_value(&block->records, ordinal);
    return (struct record_head){key, value, key.size, value.size, &none};
}

static struct fence fence_at(const struct order *order, const struct loaded_block *block,
                             uint32_t end)
{
    struct fence fence = {.end = end};
    if (order->compare)
        return fence;
    uint8_t start[sizeof fence.words] = {0};
    struct record_head last = record_at(block, end - 1, NULL);
    struct bytes key = last.key;
    if (!key.size && order->by_value) {
        key = (struct bytes){last.value.data, last.value_bytes - order->value_trim};
        start[sizeof start - 1] = FENCE_OF_VALUE;
    }
    if (key.size)
        memcpy(start, key.data, MIN(key.size, sizeof start - 1));
    for (size_t i = 0; i < COUNT_OF(fence.words); i++)
        fence.words[i] = load_be64(start + i * sizeof *fence.words);
    return fence;
}

void window_set_fences(const struct window *window, struct loaded_block *block)
{
    size_t count = block->records.count;
    if (!count)
        return;
    size_t bytes = records_bytes(&block->records) + 1;
    size_t fitting = MIN(count * window->slice_bytes / bytes, window->slice_records);
    size_t stride = MAX(fitting / SAMPLES_PER_SLICE, howmany(count, BLOCK_FENCES - 2));
    block->sample_records = stride;
    block->sample_bytes = stride * bytes / count;
    block->want_at = (uint32_t)((double)count * (1 - block->prefetch_fraction));

    struct fence *fence = block->fences;
    for (size_t end = 0, sample = 1 + block->random % stride; end < count; fence++) {
        end = MIN(sample, end < block->want_at ? block->want_at : count);
        *fence = fence_at(window->order, block, end);
        fence->is_sample = end == sample;
        sample += fence->is_sample ? stride : 0;
    }
}

static int compare_with_head(struct window *window, struct cursor *a, struct cursor *b)
{
    if (a->compared_number == b->fence_number)
        return a->compared_sign;
    if (b->compared_number == a->fence_number)
        return -b->compared_sign;
    struct record_head x = record_at(a->current, a->fence.end - 1, &a->run->spill.blocks);
    struct record_head y = record_at(b->current, b->fence.end - 1, &b->run->spill.blocks);
    int sign = 0;
    if (!window->failure.status)
        failure_keep(&window->failure,
                     large_record_compare(window->worker, window->order, &x, &y, &sign));
    a->compared_number = b->fence_number;
    b->compared_number = a->fence_number;
    a->compared_sign = (sign > 0) - (sign < 0);
    b->compared_sign = -a->compared_sign;
    return sign;
}

static bool tie_before(struct window *window, struct cursor *a, struct cursor *b)
{
    int sign = a->current->kind == BLOCK_HEAD || b->current->kind == BLOCK_HEAD
                   ? compare_with_head(window, a, b)
                   : order_compare(window->order, &a->current->records, a->fence.end - 1,
                                   &b->current->records, b->fence.end - 1);
    return sign ? sign < 0 : a < b;
}

static ALWAYS_INLINE bool fence_before(struct window *window, struct cursor *a, struct cursor *b)
{
    const uint64_t *x = a->fence.words, *y = b->fence.words;
    size_t words = COUNT_OF(a->fence.words);
    if (!((x[words - 1] ^ y[words - 1]) & FENCE_OF_VALUE))
        for (size_t i = 0; i < words; i++)
            if (x[i] != y[i])
                return (x[i] < y[i]) != window->order->descending;
    return tie_before(window, a, b);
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

static void want(struct window *window, struct cursor *cursor)
{
    bool urgent = !cursor->current && !cursor->ahead;
    unsigned depth = cursor->run->read ? 1 : MAX(window->depth, 1);
    if (cursor->exhausted || cursor->blocked || cursor->ahead_count >= depth ||
        (cursor->wanted && !urgent))
        return;
    if (cursor->wanted)
        TAILQ_REMOVE(&window->wanted, cursor, link);
    cursor->wanted = true;
    if (urgent)
        TAILQ_INSERT_HEAD(&window->wanted, cursor, link);
    else
        TAILQ_INSERT_TAIL(&window->wanted, cursor, link);
}

static struct run_range *range_of(const struct window *window, const struct cursor *cursor)
{
    return &window->ranges[cursor - window->cursors];
}

static void next_fence(struct window *window, struct cursor *cursor, uint32_t position)
{
    struct run_range *range = range_of(window, cursor);
    cursor->fence = *cursor->next_fence++;
    cursor->fence_number = ++window->fences;
    cursor->compared_number = 0;
    range->end = position;
    range->most = cursor->fence.end;
    if (position >= cursor->current->want_at)
        want(window, cursor);
}

static void recycle(struct window *window, struct loaded_block *block)
{
    if (block->was_deferred) {
        region_free(&window->large_buffer);
        window->large_buffer = block->buffer;
        block->buffer = (struct region){0};
    }
    window->held_bytes -= block->weight_bytes;
    block->next = window->free_blocks;
    window->free_blocks = block;
}

void window_recycle(struct window *window, struct loaded_block *blocks)
{
    for (struct loaded_block *next; blocks; blocks = next) {
        next = blocks->next;
        recycle(window, blocks);
    }
}

/* Moves on to the next block, if it has arrived. */
static void enter_block(struct window *window, struct cursor *cursor)
{
    struct loaded_block *block = NULL;
    while (!block && cursor->ahead && cursor->ahead->loaded) {
        block = cursor->ahead;
        cursor->ahead = block->next;
        cursor->ahead_count--;
        if (!block->records.count) {
            recycle(window, block);
            block = NULL;
        }
    }
    struct run_range *range = range_of(window, cursor);
    cursor->current = block;
    /* A slice never has a head: its record comes after the bound. */
    range->current = block && block->kind != BLOCK_HEAD ? block : NULL;
    if (!block) {
        window->starving += cursor->ahead || !cursor->exhausted;
        want(window, cursor);
        return;
    }
    block->first_cut = window->cuts;
    cursor->next_fence = block->fences;
    next_fence(window, cursor, 0);
}

static void pass_fence(struct window *window, struct cursor *cursor)
{
    struct loaded_block *block = cursor->current;
    if (block->kind == BLOCK_HEAD) {
        cursor->head = block;
        cursor->blocked = false;
        enter_block(window, cursor);
        return;
    }
    if (cursor->fence.is_sample) {
        window->taken_bytes += block->sample_bytes;
        window->taken_records += block->sample_records;
    }
    window->bound = (struct bound){block, cursor - window->cursors, cursor->fence.end};
    if (cursor->fence.end < block->records.count) {
        next_fence(window, cursor, cursor->fence.end);
        return;
    }
    struct run_range *range = range_of(window, cursor);
    block->references += (int64_t)(window->cuts - block->first_cut + 1);
    block->next = range->spent;
    range->spent = block;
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
            return window->bound.block;
        struct cursor *cursor = window->heap[0];
        pass_fence(window, cursor);
        if (!cursor->current)
            cursor = window->heap[--window->heap_count];
        if (window->heap_count)
            replace_lowest(window, cursor);
    }
    return true;
}

void window_cut(struct window *window, struct cut *cut)
{
    for (size_t i = 0; i < window->cursor_count; i++) {
        cut->ranges[i] = window->ranges[i];
        window->ranges[i].spent = NULL;
    }
    cut->number = window->cuts++;
    cut->bound = window->bound;
    window->bound.block = NULL;
    window->taken_bytes = window->taken_records = window->spent_count = 0;
}

size_t window_wanted_bytes(const struct window *window)
{
    const struct cursor *cursor = TAILQ_FIRST(&window->wanted);
    const struct block_list *list = &cursor->run->spill.blocks;
    size_t bytes = 0;
    if (cursor->head)
        bytes = cursor->head->whole_bytes;
    else if (!cursor->run->read && !window->defers_large &&
             list->entries[list->begin].kind == BLOCK_HEAD)
        bytes = list->entries[list->begin].loaded_bytes;
    return MAX(bytes, spill_load_bytes(window->job)) + PAGE_BYTES;
}

static faro_status new_block(struct window *window, struct loaded_block **out)
{
    struct loaded_block *block = *out = window->free_blocks ?: calloc(1, sizeof *block);
    if (!block)
        return fail_memory();
    if (block != window->free_blocks) {
        block->next_of_all = window->all_blocks;
        window->all_blocks = block;
    }
    window->free_blocks = block->next;
    memset(block, 0, offsetof(struct loaded_block, buffer));
    window->random = window->random * 6364136223846793005 + 1442695040888963407;
    block->random = window->random >> 32;
    block->prefetch_fraction = window->prefetch_fraction;
    return FARO_OK;
}

faro_status window_claim(struct window *window, struct loaded_block **out,
                         struct spill_block *entry)
{
    struct cursor *cursor = TAILQ_FIRST(&window->wanted);
    struct spill *spill = &cursor->run->spill;
    struct loaded_block *block = cursor->head;
    size_t weight_bytes = window_wanted_bytes(window);
    *entry = (struct spill_block){0};
    if (block) {
        block->was_deferred = true;
        block->larger = window->large_buffer;
        window->large_buffer = (struct region){0};
    } else {
        TRY(new_block(window, &block));
    }
    if (!cursor->head && !cursor->run->read) {
        *entry = spill->blocks.entries[spill->blocks.begin++];
        spill_count(window->job, spill, entry);
        block->kind = entry->kind;
        block->whole_bytes = entry->loaded_bytes;
    }
    window->held_bytes += weight_bytes - block->weight_bytes;
    block->weight_bytes = weight_bytes;
    block->loaded = false;
    block->next = cursor->head = NULL;
    if (block->kind < BLOCK_PAGE) {
        *(cursor->ahead ? &cursor->ahead_last->next : &cursor->ahead) = block;
        cursor->ahead_last = block;
        cursor->ahead_count++;
    }
    TAILQ_REMOVE(&window->wanted, cursor, link);
    cursor->wanted = false;
    cursor->blocked = block->blocks_cursor = block->kind != BLOCK_RECORDS;
    cursor->exhausted = !cursor->run->read && !cursor->blocked && spill_has_ended(spill);
    want(window, cursor);
    *out = block;
    return FARO_OK;
}

void window_deliver(struct window *window, struct cursor *cursor, struct loaded_block *block)
{
    if (block->blocks_cursor && block->kind != BLOCK_HEAD) {
        cursor->blocked = false;
        cursor->exhausted = spill_has_ended(&cursor->run->spill);
    }
    if (block->kind >= BLOCK_PAGE) {
        recycle(window, block);
        want(window, cursor);
        return;
    }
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
    TAILQ_INIT(&window->wanted);
    for (size_t i = window->cursor_count; i--;)
        enter_block(window, &window->cursors[i]);
}

void window_free(struct window *window)
{
    for (struct loaded_block *block = window->all_blocks, *next; block; block = next) {
        next = block->next_of_all;
        region_free(&block->buffer);
        region_free(&block->larger);
        free(block);
    }
    region_free(&window->large_buffer);
    free(window->cursors);
    free(window->ranges);
    free(window->heap);
}
