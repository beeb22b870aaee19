/*
 * Structs whose first field is their size, so that a program and a library of different versions
 * agree on them. A field that one side does not know is zero.
 */
#ifndef API_SIZED_STRUCT_H
#define API_SIZED_STRUCT_H

#include "base/status.h"

/* Copies the caller's struct, which may be NULL, into ours. */
faro_status sized_read(void *ours, size_t our_size, const void *theirs);
/* Fills the caller's struct from ours, all but its size. */
faro_status sized_write(void *theirs, const void *ours, size_t our_size);

#endif
