/* The kernel's clocks, in nanoseconds. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define SECOND_NS UINT64_C(1000000000)

static inline uint64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + now.tv_nsec;
}

/* What `clock` will show after `wait_ns`, as a timed wait takes it. */
static inline struct timespec clock_deadline(clockid_t clock, uint64_t wait_ns)
{
    uint64_t ns = clock_read_ns(clock) + wait_ns;
    return (struct timespec){.tv_sec = (time_t)(ns / SECOND_NS), .tv_nsec = (long)(ns % SECOND_NS)};
}

#endif
