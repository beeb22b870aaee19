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

/* SplitMix64. */
static inline uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

#endif
