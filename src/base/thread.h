/* Threads with a stack of a stated size: the default is far more than a small budget allows. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>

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

#endif
