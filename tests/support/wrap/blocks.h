/*
 * The heap blocks that the code under test holds. A list and not a count, because free() also gets
 * blocks that others made, as in getline().
 */
#ifndef TESTS_SUPPORT_WRAP_BLOCKS_H
#define TESTS_SUPPORT_WRAP_BLOCKS_H

#include <stdbool.h>
#include <stdint.h>

extern _Atomic int64_t live_allocations;

/* Both take NULL. The first returns `block`, and the second whether it was on the list. */
void *blocks_remember(void *block);
bool blocks_forget(const void *block);

#endif
