/* Threads with a stack of a stated size: the default is far more than a small budget allows. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>

#include "base/clock.h"

/* Returns 0 or an errno value, as pthread_create() does. */
static inline int thread_create(pthread_t *thread, size_t stack_bytes, void *(*run)(void *),
                                void *context)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    int error = pthread_create(thread, &attributes, run, context);
    pthread_attr_destroy(&attributes);
    return error;
}

/* Waits 20 ms at most, so that the caller can poll for a failure that signals no condition. */
static inline void cond_wait_briefly(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    struct timespec until = clock_deadline(CLOCK_REALTIME, SECOND_NS / 50);
    pthread_cond_timedwait(cond, mutex, &until);
}

#endif
