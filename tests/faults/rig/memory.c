/* Refuses and counts allocations, mappings and threads. */
#include "rig.h"

#include <errno.h>
#include <jansson.h>
#include <libdeflate.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/bytes.h"

_Atomic int64_t live_mapped_bytes, live_threads;

#define ALLOCATOR(name, parameters, arguments)                                                     \
    WRAPPER(void *, name, parameters)                                                              \
    {                                                                                              \
        return fault_strikes(#name, MAY(MEMORY)) ? NULL : blocks_remember(real_##name arguments);  \
    }

ALLOCATOR(malloc, (size_t size), (size))
ALLOCATOR(calloc, (size_t count, size_t size), (count, size))
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(strdup, (const char *text), (text))
ALLOCATOR(strndup, (const char *text, size_t size), (text, size))

WRAPPER(void, free, (void *block))
{
    blocks_forget(block);
    real_free(block);
}

WRAPPER(void *, realloc, (void *block, size_t size))
{
    if (fault_strikes("realloc", MAY(MEMORY)))
        return NULL;
    blocks_forget(block);
    return blocks_remember(real_realloc(block, size));
}

WRAPPER(void *, reallocarray, (void *block, size_t count, size_t size))
{
    return wrap_realloc(block, count * size);
}

WRAPPER(int, vasprintf, (char **text, const char *format, va_list arguments))
{
    if (fault_strikes("asprintf", MAY(MEMORY)))
        return -1;
    int size = real_vasprintf(text, format, arguments);
    if (size >= 0)
        blocks_remember(*text);
    return size;
}

WRAPPER(int, asprintf, (char **text, const char *format, ...))
{
    va_list arguments;
    va_start(arguments, format);
    int size = wrap_vasprintf(text, format, arguments);
    va_end(arguments);
    return size;
}

WRAPPER(char *, realpath, (const char *path, char *room))
{
    if (fault_strikes("realpath", MAY(EIO) | (room ? 0 : MAY(MEMORY))))
        return NULL;
    return room ? real_realpath(path, room) : blocks_remember(real_realpath(path, NULL));
}

FALLIBLE(FILE *, open_memstream, MAY(MEMORY), NULL, (char **text, size_t *size), (text, size))
FALLIBLE(FILE *, fdopen, MAY(MEMORY), NULL, (int fd, const char *mode), (fd, mode))
FALLIBLE(FILE *, fopencookie, MAY(MEMORY), NULL,
         (void *cookie, const char *mode, cookie_io_functions_t calls), (cookie, mode, calls))
FALLIBLE(void *, fdopendir, MAY(MEMORY), NULL, (int fd), (fd))
FALLIBLE(ZSTD_CCtx *, ZSTD_createCCtx, MAY(MEMORY), NULL, (void), ())
FALLIBLE(ZSTD_DCtx *, ZSTD_createDCtx, MAY(MEMORY), NULL, (void), ())

void watch_library_allocations(void)
{
    json_set_alloc_funcs(wrap_malloc, wrap_free);
    libdeflate_set_memory_allocator(wrap_malloc, wrap_free);
}

static int64_t in_pages(size_t size)
{
    return (int64_t)round_up(size, getpagesize());
}

WRAPPER(void *, mmap, (void *at, size_t size, int protection, int flags, int fd, off_t offset))
{
    if (fault_strikes("mmap", MAY(MEMORY)))
        return MAP_FAILED;
    void *mapped = real_mmap(at, size, protection, flags, fd, offset);
    if (mapped != MAP_FAILED)
        live_mapped_bytes += in_pages(size);
    return mapped;
}

WRAPPER(void *, mremap, (void *old, size_t old_size, size_t size, int flags, void *to))
{
    if (fault_strikes("mremap", MAY(MEMORY)))
        return MAP_FAILED;
    void *mapped = real_mremap(old, old_size, size, flags, to);
    /* A fixed move takes the place of a mapping that is counted already. */
    if (mapped != MAP_FAILED)
        live_mapped_bytes += (flags & MREMAP_FIXED ? 0 : in_pages(size)) - in_pages(old_size);
    return mapped;
}

WRAPPER(int, munmap, (void *at, size_t size))
{
    live_mapped_bytes -= in_pages(size);
    return real_munmap(at, size);
}

WRAPPER(int, pthread_create,
        (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *context))
{
    if (fault_strikes("pthread_create", MAY(MEMORY)))
        return EAGAIN;
    int error = real_pthread_create(thread, attributes, run, context);
    live_threads += !error;
    return error;
}

WRAPPER(int, pthread_detach, (pthread_t thread))
{
    live_threads--;
    return real_pthread_detach(thread);
}

WRAPPER(int, pthread_join, (pthread_t thread, void **result))
{
    live_threads--;
    return real_pthread_join(thread, result);
}
