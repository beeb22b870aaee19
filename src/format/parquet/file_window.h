/* Shows any stretch of a file, through one buffer that grows as needed. For one thread. */
#ifndef FORMAT_PARQUET_FILE_WINDOW_H
#define FORMAT_PARQUET_FILE_WINDOW_H

#include "base/memory.h"

/* Set `budget`, zero the rest, and call window_set_file(). The owner frees `buffer`. */
struct file_window {
    struct budget *budget;
    int fd;
    uint64_t base, size; /* the part of the file that offsets are in */
    size_t least_bytes;  /* to read at once */

    struct region buffer;
    uint64_t begin, end; /* of what it holds */
};

void window_set_file(struct file_window *window, int fd, uint64_t base, uint64_t size);

/*
 * Shows `size` bytes from `offset` on, and as many more as it holds. They are followed by
 * SLACK_BYTES, and last until the next call. FARO_E_CORRUPT if they lie beyond the end.
 */
faro_status window_show(struct file_window *window, uint64_t offset, uint64_t size,
                        struct bytes *shown);
/* Gives back a buffer that has grown beyond `most_bytes`. */
void window_trim(struct file_window *window, size_t most_bytes);

#endif
