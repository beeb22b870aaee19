/*
 * Structs that open with their size, so that a program and a library of different ages agree on
 * them. A field that one side has never heard of is zero.
 */
#ifndef API_SIZED_H
#define API_SIZED_H

#include "base/status.h"

/* Copies the caller's struct, which may be NULL, into ours. */
faro_status sized_read(void *ours, size_t our_size, const void *theirs);
/* Fills the caller's struct from ours, all but its size. */
faro_status sized_write(void *theirs, const void *ours, size_t our_size);

#endif
