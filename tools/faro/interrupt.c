/*
 * Removes unfinished output after a signal. For a dataset a thread does it, since a handler may
 * call few functions, and the workers may be blocked on a pipe.
 */
#include "interrupt.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "base/thread.h"
#include "dataset/dataset_builder.h"
#include "io/atomic.h"

#define STACK_BYTES (512 * KIB)

static sem_t arrived;
static _Atomic int arrived_signal;

/* A signal that is ignored, as under nohup, stays ignored. */
static void handle_with(void (*handler)(int))
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction old,
        action = {.sa_handler = handler, .sa_flags = SA_RESTART | SA_RESETHAND | SA_NODEFER};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
}

static _Noreturn void end_by(int number)
{
    raise(number);
    _exit(128 + number); /* The first process of a container ignores its own signals. */
}

/* The kernel picks the main thread, which therefore cannot go on to publish the file. */
static void remove_file_and_end(int number)
{
    atomic_abandon();
    end_by(number);
}

void interrupts_catch(void)
{
    handle_with(remove_file_and_end);
}

static void note_signal(int number)
{
    /* At once: Ctrl-C also ends a piped input, and the short result must not be published. */
    dataset_builder_interrupt();
    arrived_signal = number;
    sem_post(&arrived);
}

static void *clean_up_and_end(void *unused)
{
    pthread_setname_np(pthread_self(), "faro-signals");
    while (sem_wait(&arrived) != 0)
        continue;
    dataset_builder_abandon();
    end_by(arrived_signal);
    return unused;
}

void interrupts_catch_for_dataset(void)
{
    pthread_t thread;
    sem_init(&arrived, 0, 0);
    /* Without the thread a signal is a kill, and the next job cleans up. */
    if (thread_create(&thread, STACK_BYTES, clean_up_and_end, NULL) != 0)
        return;
    pthread_detach(thread);
    handle_with(note_signal);
}
