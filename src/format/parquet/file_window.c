#include "format/parquet/file_window.h"

#include "io/file.h"

void window_set_file(struct file_window *window, int fd, uint64_t base, uint64_t size)
{
    *window = (struct file_window){window->budget, fd, base, size, .buffer = window->buffer};
}

static faro_status fill(struct file_window *window, uint64_t offset, uint64_t size)
{
    if (offset > window->size || size > window->size - offset)
        return fail(FARO_E_CORRUPT, "damaged: its data would lie beyond the end of the file");
    size = MIN(MAX(size, window->least_bytes), window->size - offset);
    window->begin = window->end = offset;
    TRY(region_grow(&window->buffer, window->budget, size));
    size_t done;
    TRY(file_read(window->fd, "the file", window->buffer.data, size, window->base + offset, &done));
    if (done < size)
        return fail(FARO_E_IO, "the file shrank while it was being read; run again when it is at "
                               "rest");
    window->end += size;
    return FARO_OK;
}

faro_status window_show(struct file_window *window, uint64_t offset, uint64_t size,
                        struct bytes *shown)
{
    if (offset < window->begin || offset >= window->end || size > window->end - offset)
        TRY(fill(window, offset, size));
    *shown = (struct bytes){window->buffer.data + (offset - window->begin), window->end - offset};
    return FARO_OK;
}

void window_trim(struct file_window *window, size_t most_bytes)
{
    if (window->buffer.size <= most_bytes)
        return;
    region_free(&window->buffer);
    window->end = window->begin;
}
