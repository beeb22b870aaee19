/* What the benchmark's small programs share. They use none of faro's code, since they judge it. */
#ifndef PERF_TOOL_H
#define PERF_TOOL_H

#include <err.h>
#include <stdlib.h>

#include "base/bytes.h"

static inline uint64_t number_argument(const char *text)
{
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (end == text || *end || *text == '-')
        errx(2, "'%s' is not a number", text);
    return number;
}

static inline void *allocate_zeroed(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        errx(2, "out of memory");
    return memory;
}

#endif
