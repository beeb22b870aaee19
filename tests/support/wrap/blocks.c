#include "support/wrap/blocks.h"

#include <pthread.h>
#include <stdlib.h>

#define BLOCKS_MAX 65536

_Atomic int64_t live_allocations;

/* Inverted, so that LeakSanitizer does not take them for references. */
static uintptr_t blocks[BLOCKS_MAX];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void *blocks_remember(void *block)
{
    pthread_mutex_lock(&mutex);
    if (live_allocations == BLOCKS_MAX)
        abort();
    if (block)
        blocks[live_allocations++] = ~(uintptr_t)block;
    pthread_mutex_unlock(&mutex);
    return block;
}

bool blocks_forget(const void *block)
{
    if (!block || !live_allocations)
        return false;
    pthread_mutex_lock(&mutex);
    int64_t at = live_allocations;
    while (at && blocks[at - 1] != ~(uintptr_t)block)
        at--;
    if (at)
        blocks[at - 1] = blocks[--live_allocations];
    pthread_mutex_unlock(&mutex);
    return at;
}
